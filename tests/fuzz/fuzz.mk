# The program behind tests/fuzz/run. libFuzzer comes with clang. The depth of the stack, which it
# would take for coverage, varies from run to run.

$(BUILD)/tests/fuzz/sql: tests/fuzz/sql.c $(wildcard shim/sql/*)
	@mkdir -p $(@D)
	clang $(SHIM_CPPFLAGS) -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
		-fno-sanitize-coverage=stack-depth \
		-o $@ $(filter %.c,$^)
