# The one cmocka program of tests/operate.

OPERATE := $(BUILD)/tests/operate/operate

operate-tests: $(OPERATE) $(BUILD)/pgheal-check

$(OPERATE): $(wildcard tests/operate/*.[ch]) $(TEST_SUPPORT)
	@mkdir -p $(@D)
	$(CC) $(TEST_CPPFLAGS) $(WARNINGS) $(CFLAGS) -O0 $(LDFLAGS) -o $@ $(filter-out %.h,$^) \
		$(TEST_LDLIBS)

.PHONY: operate-tests
