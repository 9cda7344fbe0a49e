# pgheal alone, for other images to copy from. `make image` builds it.
FROM scratch
COPY lib/libpgheal.so /usr/local/lib/
COPY bin/pgheal-check /usr/local/bin/
