# make              the library, pgheal-check and the man pages, in BUILD
# make install      under DESTDIR and PREFIX; make uninstall takes them away
# make image        a container layer that holds the library
# make dist         a .deb and portable tarballs, in BUILD/dist
#
# WERROR=1 makes warnings errors. CFLAGS, CPPFLAGS and LDFLAGS add to the flags below.

CFLAGS ?= -O2 -g
BUILD ?= build
PREFIX ?= /usr/local
IMAGE ?= pgheal
ARCHITECTURES ?= x86_64 aarch64
export SYSROOTS ?= $(BUILD)/sysroots
# A cross build cannot run the program that writes this page, so it is given one.
MAN_PAGE ?= $(BUILD)/pgheal.7

VERSION := $(shell sed -n 's/.*PGHEAL_VERSION "\(.*\)"/\1/p' shim/base/version.h)
LIBPQ_INCLUDE ?= $(shell pg_config --includedir 2>/dev/null || echo /usr/include/postgresql)

ifeq ($(MAKELEVEL)$(filter-out all install image dist,$(MAKECMDGOALS)),0)
MAKEFLAGS += -j$(shell nproc)
endif

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla \
	$(if $(filter 1,$(WERROR)),-Werror)
SHIM_CPPFLAGS := -std=c11 -D_GNU_SOURCE -Ishim -isystem $(LIBPQ_INCLUDE)
# Wrappers tell their callers apart by return address, so none may leave by a tail call.
SHIM_CFLAGS := -fPIC -fno-plt -fvisibility=hidden -fno-optimize-sibling-calls -fstack-protector-strong \
	-fstack-clash-protection -include libc/prelude.h $(WARNINGS)
SHIM_LDFLAGS := -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed,--gc-sections
SHIM_LDLIBS := -ldl -pthread
# The dlsym wrapper hands out the addresses of our own wrappers, which must stay ours and mapped.
LIBRARY_LDFLAGS := -shared -Wl,-soname,libpgheal.so,-Bsymbolic-functions,-z,nodelete

# A sanitizer or coverage build needs a runtime that is not glibc's, and that may exit. Fortify needs
# the optimizer. Only a build for debugging checks the assertions of base/assert.h.
FOR_DEBUGGING := $(filter -O0 -fsanitize=% --coverage -fprofile-%,$(CFLAGS) $(LDFLAGS))
ifeq ($(FOR_DEBUGGING),)
SHIM_CFLAGS += -O2 -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
LIBRARY_LDFLAGS += -Wl,-z,defs
else
SHIM_CPPFLAGS += -DPGHEAL_DEBUG
endif

objects_of = $(patsubst %.c,$(BUILD)/%.o,$(wildcard $1))
CHECK_OBJECTS := $(call objects_of,shim/check/*.c)
OBJECTS := $(filter-out $(CHECK_OBJECTS),$(call objects_of,shim/*/*.c))
LIBC_OBJECTS := $(call objects_of,shim/libc/*.c)
LAUNCH_OBJECT := $(BUILD)/shim/check/launch/launch.o
POLICY_OBJECTS := $(call objects_of,shim/policy/*.c shim/base/digest.c shim/base/log.c shim/sql/*.c)
MANUAL_OBJECTS := $(call objects_of,scripts/packaging/*.c)
# For the tarballs and the layer, which do not know their system.
ANY_LIBC_CHECK := $(BUILD)/pgheal-check-any-libc

all: $(BUILD)/libpgheal.so $(BUILD)/pgheal-check $(MAN_PAGE)

$(BUILD)/libpgheal.so: $(OBJECTS) $(BUILD)/exports.map $(wildcard scripts/packaging/audit-*)
	$(CC) $(CFLAGS) $(SHIM_LDFLAGS) $(LIBRARY_LDFLAGS) $(LDFLAGS) \
		-Wl,--version-script=$(BUILD)/exports.map -o $@ $(OBJECTS) $(SHIM_LDLIBS)
	$(if $(FOR_DEBUGGING),,scripts/packaging/audit-library $@)

$(BUILD)/exports.map: shim/libpq/exports.map.in shim/libpq/functions.h
	@mkdir -p $(@D)
	$(CC) $(SHIM_CPPFLAGS) $(CPPFLAGS) -E -P -x c -imacros libpq/functions.h -o $@ $<

# What pgheal-check shares with the library. The linker takes only what it uses.
$(BUILD)/shared.a: $(call objects_of,shim/base/*.c shim/sql/*.c shim/policy/*.c shim/monitor/*.c)
	rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/pgheal-check $(ANY_LIBC_CHECK): $(CHECK_OBJECTS) $(LIBC_OBJECTS) $(BUILD)/shared.a
	$(CC) $(CFLAGS) $(SHIM_LDFLAGS) $(LDFLAGS) -pie -o $@ $^ $(SHIM_LDLIBS)
	$(if $(FOR_DEBUGGING),,scripts/packaging/audit-imports $@)

$(ANY_LIBC_CHECK): $(LAUNCH_OBJECT)
$(ANY_LIBC_CHECK): private SHIM_LDFLAGS += -Wl,--no-dynamic-linker,--entry=launch
$(LAUNCH_OBJECT): override CFLAGS += -fno-stack-protector -fno-lto

$(BUILD)/fill-manual: $(MANUAL_OBJECTS) $(POLICY_OBJECTS)
	$(CC) $(CFLAGS) $(SHIM_LDFLAGS) $(LDFLAGS) -pie -o $@ $^ $(SHIM_LDLIBS)

$(OBJECTS) $(CHECK_OBJECTS) $(LAUNCH_OBJECT) $(MANUAL_OBJECTS): $(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(SHIM_CPPFLAGS) $(CPPFLAGS) $(SHIM_CFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# Link-time optimization, which distributions turn on, cannot see into their assembly and sections.
$(call objects_of,shim/libpq/*.c) $(LIBC_OBJECTS): override CFLAGS += -fno-lto
$(LIBC_OBJECTS): override CFLAGS += -ffunction-sections -Wp,-U_FORTIFY_SOURCE

$(BUILD)/pgheal.7: scripts/packaging/pgheal.7.in $(BUILD)/fill-manual
	$(BUILD)/fill-manual man <$< >$@

# Run after changing the policy table; a test fails until then.
policy-docs: $(BUILD)/fill-manual
	$< markdown <docs/policy.md >$(BUILD)/policy.md
	cp $(BUILD)/policy.md docs/policy.md

INSTALLED := lib/libpgheal.so bin/pgheal-check share/man/man7/pgheal.7 share/man/man1/pgheal-check.1
# The loader finds a bare LD_PRELOAD=libpgheal.so through its cache.
REFRESH_LOADER_CACHE = $(if $(DESTDIR),,[ "$$(id -u)" != 0 ] || PATH="$$PATH:/sbin" ldconfig)

install: all
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/lib" $(BUILD)/libpgheal.so
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/bin" $(BUILD)/pgheal-check
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/man/man7" $(MAN_PAGE)
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/man/man1" scripts/packaging/pgheal-check.1
	$(REFRESH_LOADER_CACHE)

uninstall:
	rm -f $(INSTALLED:%="$(DESTDIR)$(PREFIX)/%")
	$(REFRESH_LOADER_CACHE)

portable-%: $(MAN_PAGE)
	+scripts/packaging/build-portable $* $(BUILD)

native-%: all $(ANY_LIBC_CHECK)
	+$(MAKE) --no-print-directory install DESTDIR=$(BUILD)/native/$*/tree PREFIX=
	cp $(ANY_LIBC_CHECK) $(BUILD)/native/$*/tree

dist: $(ARCHITECTURES:%=portable-%)
	rm -rf $(BUILD)/dist
	for each in $(ARCHITECTURES); do \
		scripts/packaging/pack $(BUILD)/portable/$$each/tree $(VERSION) $$each $(BUILD)/dist || exit; \
	done
	cd $(BUILD)/dist && sha256sum pgheal* >SHA256SUMS

# Only the portable library loads on a base whose glibc is older than this machine's.
IMAGE_LIBRARY ?= $(if $(shell command -v micromamba),portable,native)
MACHINE := $(shell uname -m)

image: $(IMAGE_LIBRARY)-$(MACHINE)
	scripts/container/build-layer $(BUILD)/$(IMAGE_LIBRARY)/$(MACHINE)/tree $(IMAGE)

clean:
	rm -rf $(BUILD)

.PHONY: all policy-docs install uninstall image dist clean
.DELETE_ON_ERROR:
-include $(patsubst %.o,%.d,$(OBJECTS) $(CHECK_OBJECTS) $(LAUNCH_OBJECT) $(MANUAL_OBJECTS))
-include tests/tests.mk
