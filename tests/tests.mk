# Each tests/unit/NAME.c and tests/live/NAME.c becomes the cmocka program BUILD/tests/KIND/NAME.
# A live program preloads $LIBPGHEAL, or else the library of its own BUILD.

TEST_CPPFLAGS := $(SHIM_CPPFLAGS) -Itests -DBUILT_LIBRARY='"$(abspath $(BUILD))/libpgheal.so"'
TEST_LDLIBS := -lcmocka -lpq -ldl -pthread

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))
LIVE_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/live/*.c))
# Archives, so that a program takes only what it uses, and may have a main of its own.
TEST_SUPPORT := $(BUILD)/tests/support.a
UNIT_SUBJECTS := $(BUILD)/tests/subjects.a

SUPPORT_OBJECTS := $(call objects_of,tests/support/*.c tests/live/*/*.c)
UNIT_HELPER_OBJECTS := $(call objects_of,tests/unit/*/*.c)
TEST_OBJECTS := $(SUPPORT_OBJECTS) $(UNIT_HELPER_OBJECTS) $(UNIT_TESTS:=.o) $(LIVE_TESTS:=.o)

unit-tests: $(UNIT_TESTS)
live-tests: $(LIVE_TESTS)

# Live tests spend their time waiting, so optimizing them would only slow the build.
$(LIVE_TESTS:=.o): TEST_CFLAGS := -O0

$(TEST_OBJECTS): $(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(TEST_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) $(TEST_CFLAGS) -MMD -MP -c -o $@ $<

$(TEST_SUPPORT): $(SUPPORT_OBJECTS)
# The exported wrappers would stand in for libpq's functions, and libpq/ refers to them. A test
# gets libpq's function table from real_libpq() instead.
$(UNIT_SUBJECTS): $(UNIT_HELPER_OBJECTS) \
	$(filter-out $(BUILD)/shim/api/% $(BUILD)/shim/libpq/%,$(OBJECTS))
$(TEST_SUPPORT) $(UNIT_SUBJECTS):
	@mkdir -p $(@D)
	rm -f $@
	$(AR) rcs $@ $^

$(UNIT_TESTS): %: %.o $(UNIT_SUBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -Wl,--as-needed -lcmocka -lpg_query -lpq -ldl -pthread

$(LIVE_TESTS): %: %.o $(TEST_SUPPORT)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(TEST_LDLIBS)

# For scripts/lint.
print-test-flags:
	@echo $(TEST_CPPFLAGS) $(WARNINGS)

.PHONY: unit-tests live-tests print-test-flags
-include $(TEST_OBJECTS:.o=.d)
include $(wildcard tests/*/*.mk)
