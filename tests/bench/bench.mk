# The programs behind scripts/bench: the conductor, and the worker that it times.

BENCH := $(BUILD)/tests/bench
BENCH_OBJECTS := $(call objects_of,tests/bench/*.c)
WORKER_OBJECTS := $(BENCH)/worker.o $(BENCH)/work.o

bench-tools: $(BENCH)/bench $(BENCH)/worker

$(BENCH)/bench: $(filter-out $(WORKER_OBJECTS),$(BENCH_OBJECTS)) $(TEST_SUPPORT)
$(BENCH)/worker: $(WORKER_OBJECTS) $(BENCH)/statistics.o $(TEST_SUPPORT)
$(BENCH)/bench $(BENCH)/worker:
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lpq -lm -pthread

$(BENCH_OBJECTS): $(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(TEST_CPPFLAGS) $(CPPFLAGS) $(WARNINGS) $(CFLAGS) -MMD -MP -c -o $@ $<

.PHONY: bench-tools
-include $(BENCH_OBJECTS:.o=.d)
