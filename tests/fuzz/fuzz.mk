# The programs behind tests/fuzz/run. libFuzzer comes with clang. The depth of the stack, which it
# would take for coverage, varies from run to run.

FUZZERS := $(addprefix $(BUILD)/tests/fuzz/,sql rewriting policy)

$(BUILD)/tests/fuzz/sql: $(wildcard shim/sql/*) shim/base/digest.c
$(BUILD)/tests/fuzz/policy: $(wildcard shim/policy/* shim/sql/*) shim/base/digest.c shim/base/log.c
$(BUILD)/tests/fuzz/rewriting: shim/query/insert_text.c shim/session/literal.c shim/base/buffer.c \
	$(wildcard shim/*/*.h) \
	$(patsubst %,shim/sql/%.c,built_in cursor decode generated insert keywords lexer moment portal span)

$(FUZZERS): $(BUILD)/%: %.c
	@mkdir -p $(@D)
	clang $(SHIM_CPPFLAGS) -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
		-fno-sanitize-coverage=stack-depth \
		-o $@ $(filter %.c,$^)
