# The program behind tests/fuzz/run. libFuzzer comes with clang.

$(BUILD)/tests/fuzz/sql: tests/fuzz/sql.c $(wildcard shim/sql/*)
	@mkdir -p $(@D)
	clang $(SHIM_CPPFLAGS) -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
		-o $@ $(filter %.c,$^)
