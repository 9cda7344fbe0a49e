# The one cmocka program of tests/drivers, and the drivers' programs that need a compiler.

DRIVERS := $(BUILD)/tests/drivers

driver-tests: $(DRIVERS)/drivers $(DRIVERS)/loops $(DRIVERS)/odbc $(DRIVERS)/pqxx

$(DRIVERS)/drivers: $(wildcard tests/drivers/*.[ch]) $(TEST_SUPPORT)
	@mkdir -p $(@D)
	$(CC) $(TEST_CPPFLAGS) $(WARNINGS) $(CFLAGS) -O0 $(LDFLAGS) -o $@ $(filter-out %.h,$^) \
		$(TEST_LDLIBS)

$(DRIVERS)/loops: $(wildcard tests/drivers/programs/loop*.[ch])
	@mkdir -p $(@D)
	$(CC) $(TEST_CPPFLAGS) $(WARNINGS) -o $@ $(filter %.c,$^) -lpq -luv -levent_core

$(DRIVERS)/odbc: tests/drivers/programs/odbc.c
	@mkdir -p $(@D)
	$(CC) $(WARNINGS) -o $@ $< -lodbc

$(DRIVERS)/pqxx: tests/drivers/programs/pqxx.cpp
	@mkdir -p $(@D)
	$(CXX) -std=c++17 -Wall -Wextra -o $@ $< -lpqxx -lpq

.PHONY: driver-tests
