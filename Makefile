CFLAGS ?= -O2 -g
BUILD ?= build

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla
SHIM_CPPFLAGS := -std=c11 -D_GNU_SOURCE -Ishim -isystem $(shell pg_config --includedir)
# Wrappers tell their callers apart by return address, so none may leave by a tail call.
SHIM_CFLAGS := -fPIC -fvisibility=hidden -fno-optimize-sibling-calls $(WARNINGS)

SOURCES := $(wildcard shim/*/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)

all: $(BUILD)/libpgheal.so

$(BUILD)/libpgheal.so: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,defs -o $@ $(OBJECTS)

$(BUILD)/shim/%.o: shim/%.c
	@mkdir -p $(@D)
	$(CC) $(SHIM_CPPFLAGS) $(CPPFLAGS) $(SHIM_CFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

clean:
	rm -rf $(BUILD)

.PHONY: all clean
-include $(OBJECTS:.o=.d)
