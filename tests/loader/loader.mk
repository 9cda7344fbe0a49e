# The programs of tests/loader. Fixtures find each other by RUNPATH, and are never instrumented.

LOADER := $(BUILD)/tests/loader
LOADER_SOURCES := tests/loader/fixtures
LOADER_LIBPQ = $$($(CC) -print-file-name=libpq.so)
LOADER_MODULES := $(addprefix $(LOADER)/,module.so lazy.so bundled.so bundled-lazy.so)
LOADER_FIXTURES := $(LOADER_MODULES) $(addprefix $(LOADER)/, \
	layered.so librelay.so tail-calling.so tracer.so allocator.so host probe probe-asan)

LOADER_CC = $(CC) $(SHIM_CPPFLAGS) $(WARNINGS) -O1 -fPIC -o $@ $(filter %.c,$^) -L$(LOADER) \
	-Wl,--enable-new-dtags,-rpath,'$$ORIGIN',-z,relro,-z,now

loader-tests: $(LOADER)/loader loader-fixtures musl-fixtures
loader-fixtures: $(LOADER_FIXTURES)

# The same fixtures for musl, in a build of their own. It has no sanitizer, and no system libpq.
MUSL_LOADER := $(BUILD)/musl/tests/loader
musl-fixtures: $(MUSL_LOADER)/libpq.so
	+$(MAKE) BUILD=$(BUILD)/musl CC='musl-gcc -DRTLD_DEEPBIND=8' \
		$(patsubst $(LOADER)/%,$(MUSL_LOADER)/%,$(filter-out %-asan,$(LOADER_FIXTURES))) \
		LOADER_LIBPQ=$<

$(MUSL_LOADER)/libpq.so: tests/loader/musl-libpq $(wildcard shim/libc/*)
	$< "$(LOADER_LIBPQ)" $(@D) musl-gcc
	ln -sf libpq.so.5 $@

$(LOADER)/loader: $(wildcard tests/loader/*.[ch]) $(TEST_SUPPORT)
	@mkdir -p $(@D)
	$(CC) $(TEST_CPPFLAGS) $(WARNINGS) $(CFLAGS) -O0 $(LDFLAGS) -o $@ $(filter-out %.h,$^) \
		$(TEST_LDLIBS)

# A second libpq, renamed as a Python wheel renames its own.
$(LOADER)/libpq-bundled.so.5:
	@mkdir -p $(@D)
	patchelf --set-soname $(@F) --output $@ "$(LOADER_LIBPQ)"

$(LOADER_FIXTURES): $(LOADER)/libpq-bundled.so.5 $(LOADER_SOURCES)/module.h

$(LOADER)/module.so: LINK_WITH := -lpq
$(LOADER)/lazy.so: LINK_WITH := -lpq -Wl,-z,lazy
$(LOADER)/tail-calling.so: LINK_WITH := -lpq -O2
$(LOADER)/bundled.so: LINK_WITH := -l:libpq-bundled.so.5
$(LOADER)/bundled-lazy.so: LINK_WITH := -l:libpq-bundled.so.5 -Wl,-z,lazy
$(LOADER_MODULES) $(LOADER)/tail-calling.so: $(LOADER_SOURCES)/module.c $(LOADER_SOURCES)/relay.c
	$(LOADER_CC) -shared $(LINK_WITH)

$(LOADER)/librelay.so: $(LOADER_SOURCES)/relay.c
	$(LOADER_CC) -shared -lpq

$(LOADER)/layered.so: $(LOADER_SOURCES)/module.c $(LOADER)/librelay.so
	$(LOADER_CC) -shared -lrelay -lpq

$(LOADER)/tracer.so $(LOADER)/allocator.so: $(LOADER)/%.so: $(LOADER_SOURCES)/%.c
	$(LOADER_CC) -shared -ldl

$(LOADER)/host: $(LOADER_SOURCES)/host.c
	$(LOADER_CC) -ldl

$(LOADER)/probe-asan: LINK_WITH := -fsanitize=address
$(LOADER)/probe $(LOADER)/probe-asan: $(LOADER_SOURCES)/probe.c shim/libpq/functions.h
	$(LOADER_CC) -ldl -pthread $(LINK_WITH)

.PHONY: loader-tests loader-fixtures musl-fixtures
