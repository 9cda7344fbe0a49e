# pgheal alone, for other images to copy from. `make image` builds it.
FROM scratch
COPY lib/libpgheal.so /usr/local/lib/
COPY pgheal-check-any-libc /usr/local/bin/pgheal-check
