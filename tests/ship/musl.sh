# shellcheck shell=bash disable=SC2154
# The files that are built against glibc, on a system that has only musl.

# Usage: build_musl_root ARCHITECTURE LIBPQ MUSL COMPILER...; makes ./root, laid out as Alpine is.
build_musl_root() {
    local compile=("${@:4}" -D_GNU_SOURCE -I"$(pg_config --includedir)")
    install -D "$3" "root/lib/ld-musl-$1.so.1"
    ln -s "ld-musl-$1.so.1" "root/lib/libc.musl-$1.so.1"
    "$top/tests/loader/musl-libpq" "$2" root/usr/lib "${@:4}"
    install -d -m 1777 root/{bin,tmp}
    "${compile[@]}" -o root/bin/probe "$top/tests/ship/probe.c"
    "${compile[@]}" -o root/bin/client "$top/tests/ship/client.c" root/usr/lib/libpq.so.5 \
        -Wl,--allow-shlib-undefined,-rpath-link,root/usr/lib
}

make_musl_image() {
    need layer
    local container
    cd "$(mktemp -d "$work/musl.XXXXXX")" || exit
    build_musl_root "$machine" "$(gcc -print-file-name=libpq.so)" "/lib/ld-musl-$machine.so.1" musl-gcc
    need_packages "$(dpkg --print-architecture)" busybox busybox-static
    cp "$(find "$build/ship/busybox/" -type f -path '*bin/busybox')" root/bin/sh
    ln -s sh root/bin/env
    container=$(as_root buildah from "${buildah_options[@]}" scratch)
    as_root buildah add -q "$container" root /
    as_root buildah config --env PATH=/usr/local/bin:/bin --env PGGSSENCMODE=disable "$container"
    as_root buildah commit -q --rm "$container" musl
}

test_a_musl_client_lives_through_a_restart_in_an_image_with_the_layer() {
    need musl_image
    as_root buildah build "${buildah_options[@]}" --build-arg BASE=musl -t musl-healed \
        "$top/scripts/container"
    start_container musl-healed
    assert_heals "${in_container[@]}" client
    assert_does_not_heal "${in_container[@]}" env PGHEAL=off client

    expect_status 0 "${in_container[@]}" probe libpq.so.5 "$conninfo"
    assert_probe_healed
    expect_status 0 "${in_container[@]}" pgheal-check
    assert_has out '^library /usr/local/lib/libpgheal\.so \(preloaded\)$'
    assert_heals "${in_container[@]}" env -u LD_PRELOAD pgheal-check client
    assert_has err '^1 connection protected'
}

test_the_arm64_tarball_heals_a_musl_client() {
    need arm64_libpq
    need_packages arm64 arm64-musl musl-dev
    unpack aarch64
    local musl=$build/ship/arm64-musl
    sed -E "s#([ \t]|-L|^)(/usr/(lib|include)/aarch64-linux-musl)#\1$musl\2#g" \
        "$musl/usr/lib/aarch64-linux-musl/musl-gcc.specs" >specs
    build_musl_root aarch64 "$musl/../arm64/usr/lib/aarch64-linux-gnu/libpq.so.5" \
        "$musl/lib/aarch64-linux-musl/libc.so" aarch64-linux-gnu-gcc -specs specs \
        -L"$musl/lib/aarch64-linux-musl"

    local qemu=(qemu-aarch64 -L root -E "LD_LIBRARY_PATH=$PWD/root/usr/lib" -E PGGSSENCMODE=disable)
    assert_does_not_heal "${qemu[@]}" root/bin/client
    qemu+=(-E "LD_PRELOAD=$PWD/lib/libpgheal.so")
    assert_heals "${qemu[@]}" root/bin/client
    expect_status 0 "${qemu[@]}" root/bin/probe libpq.so.5 "$conninfo"
    assert_probe_healed
    expect_status 0 "${qemu[@]}" root/lib/ld-musl-aarch64.so.1 bin/pgheal-check
    assert_has out '\(preloaded\)$'
}

test_the_tarballs_check_finds_the_loader_of_its_system() {
    can_be_root || skip "this needs root or sudo"
    unpack "$machine"
    expect_status 3 bin/pgheal-check sh -c 'exit 3'
    assert_has err "^library $PWD/lib/libpgheal\.so \(not preloaded"

    expect_status 127 as_root chroot . /bin/pgheal-check
    assert_has err 'neither glibc nor musl'
    cp "/lib/ld-musl-$machine.so.1" lib
    expect_status 0 as_root chroot . /bin/pgheal-check
    assert_has out '^library /lib/libpgheal\.so \(not preloaded'
}

test_the_build_rejects_an_import_that_musl_lacks() {
    cat >bad.c <<'END'
#include <execinfo.h>
#include <string.h>
char *pgheal_bad(void **frames, char *text) { return strerror_r(backtrace(frames, 9), text, 9); }
END
    gcc -shared -fPIC -D_GNU_SOURCE bad.c -o bad.so
    expect_status 1 "$top/scripts/packaging/audit-library" bad.so
    assert_has err 'what musl lacks .*: backtrace$'
    assert_has err 'differently from glibc: strerror_r$'
}

test_a_fortified_call_stops_an_overflow() {
    cat >copy.c <<'END'
#include <stdio.h>
#include <string.h>
int main(int argc, char **argv) { char to[4]; return puts(memcpy(to, argv[1], strlen(argv[1]) + 1)) < 0; }
END
    gcc -O2 -D_FORTIFY_SOURCE=2 copy.c "$build/shim/libc/fortify.o" -o copy
    expect_status 0 ./copy abc
    assert_equal "$(<out)" abc
    ! ./copy abcd >out 2>err || fail "the copy went through"
    assert_has err 'stopped a buffer overflow'
}
