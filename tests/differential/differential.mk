# The program behind scripts/differential.

DIFFERENTIAL_OBJECTS := $(call objects_of,tests/differential/*.c)

differential-tools: $(BUILD)/tests/differential/differential

$(BUILD)/tests/differential/differential: $(DIFFERENTIAL_OBJECTS) $(TEST_SUPPORT)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lpq -pthread

$(DIFFERENTIAL_OBJECTS): $(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(TEST_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) -MMD -MP -c -o $@ $<

.PHONY: differential-tools
-include $(DIFFERENTIAL_OBJECTS:.o=.d)
