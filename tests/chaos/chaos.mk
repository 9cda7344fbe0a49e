# The programs behind scripts/chaos: the fault injector, and the bank program that it starts.

CHAOS := $(BUILD)/tests/chaos
CHAOS_OBJECTS := $(call objects_of,tests/chaos/*.c)

chaos-tools: $(CHAOS)/chaos $(CHAOS)/bank

$(CHAOS)/chaos: $(patsubst %,$(CHAOS)/%.o,chaos trial cluster books report scoreboard) $(TEST_SUPPORT)
$(CHAOS)/bank: $(patsubst %,$(CHAOS)/%.o,bank teller operations orm transfer scoreboard) $(TEST_SUPPORT)
$(CHAOS)/chaos $(CHAOS)/bank:
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lpq -pthread

$(CHAOS_OBJECTS): $(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(TEST_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) -MMD -MP -c -o $@ $<

.PHONY: chaos-tools
-include $(CHAOS_OBJECTS:.o=.d)
