# shellcheck shell=bash disable=SC2154
# The build's own checks, and what `make dist` gives.

# Its portable builds run in the background, so whoever makes or copies those locks it.
checkout="$work/a checkout"
dist=$work/dist
machine=$(uname -m)

# What a clone holds, with any edits. -O1 builds sooner, and is enough for fortify.
make_checkout() {
    mkdir "$checkout"
    cp -R "$top"/{Makefile,LICENSE,README.md,docs,scripts,shim} "$checkout"
    make -s -C "$checkout" CFLAGS=-O1
}

need_micromamba() {
    command -v micromamba >/dev/null || skip "the portable build needs micromamba, for glibc 2.17"
}

make_dist() {
    need_micromamba
    command -v x86_64-linux-gnu-gcc >/dev/null || skip "this needs gcc-x86-64-linux-gnu"
    need checkout
    flock "$checkout" make -s -C "$checkout" WERROR=1 dist
    cp -R "$checkout/build/dist" "$dist"
}

# Sets mirror and suite to this machine's own.
find_mirror() {
    suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' "Release: $suite" "Component: main" | sed -n 1p)
    [[ -n $mirror ]] || skip "apt has no lists for $suite: run apt-get update"
}

# Usage: need_packages ARCHITECTURE NAME PACKAGE; unpacks the distribution's package and all that
# it needs into BUILD/ship/NAME, once. apt gets a state of its own.
need_packages() {
    local root=$build/ship/$2 state=$work/apt-$2 package
    [[ ! -d $root ]] || return 0
    find_mirror
    [[ $1 == "$(dpkg --print-architecture)" || $mirror != *ubuntu* ]] ||
        skip "Ubuntu keeps $1 on another mirror"
    mkdir -p "$state"/{lists/partial,archives/partial,root} "$build/ship"
    touch "$state/status"
    echo "deb $mirror $suite main" >"$state/sources.list"
    cat >"$state/apt.conf" <<END
#clear APT::Architectures;
#clear APT::Update;
APT::Architecture "$1";
Dir { State "$state"; State::status "$state/status"; Cache "$state"; };
Dir::Etc { SourceList "$state/sources.list"; SourceParts "$state/root"; };
END
    apt-get -qq -c "$state/apt.conf" update
    apt-get -qq -c "$state/apt.conf" install --download-only --no-install-recommends "$3"
    for package in "$state"/archives/*.deb; do dpkg-deb -x "$package" "$state/root"; done
    [[ -e $state/root/lib ]] || ln -s usr/lib "$state/root/lib"
    mv "$state/root" "$root"
}

make_arm64_libpq() {
    need_micromamba
    need_packages arm64 arm64 libpq5
}

# A libpq that is itself built for glibc 2.17.
make_old_libpq() {
    [[ ! -e $build/ship/old-libpq/lib/libpq.so.5 ]] || return 0
    CONDA_OVERRIDE_GLIBC=2.17 micromamba create -y -p "$build/ship/old-libpq" \
        --override-channels -c conda-forge libpq=14
}

# Usage: unpack ARCHITECTURE; unpacks its tarball here, builds ./probe for it, and sets sysroot.
unpack() {
    need dist
    tar -xf "$dist"/pgheal-*-linux-"$1".tar.gz --strip-components=1
    sysroot=$("$top/scripts/packaging/sysroot" "$1")
    "$1-linux-gnu-gcc" -D_GNU_SOURCE -I"$(pg_config --includedir)" "$top/tests/ship/probe.c" -o probe \
        --sysroot="$sysroot" -B"$sysroot/usr/lib64" -L"$sysroot/usr/lib64" -L"$sysroot/lib64" -ldl
}

assert_probe_healed() {
    assert_has out '^next .*/libpgheal\.so$'
    assert_has out '^tenant acme$'
    assert_has err '^pgheal event=healed '
}

test_the_build_rejects_a_library_that_is_no_good_guest() {
    cat >bad.c <<'END'
#include <math.h>
#include <stdlib.h>
void helper(double x) { if (cos(x) > 0) exit(1); abort(); }
END
    gcc -shared -fPIC -fno-stack-protector -Wl,-z,norelro,-z,lazy,-z,execstack bad.c -lm -o bad.so
    expect_status 1 "$top/scripts/packaging/audit-library" bad.so
    assert_has err 'needs more than libc: libm\.so\.6$'
    assert_has err "not libpq's: helper$"
    assert_has err 'end the program through: (exit abort|abort exit)$'
    assert_equal "$(grep -c lacks err)" 5
    expect_status 0 "$top/scripts/packaging/audit-library" "$library"
}

test_the_library_is_fortified() {
    need checkout
    readelf --wide --syms "$checkout/build/libpgheal.so" >symbols
    assert_has symbols 'FUNC +LOCAL .* __v?snprintf_chk$'
}

test_uninstall_takes_away_all_that_install_put_under_destdir() {
    need checkout
    make -s -C "$checkout" install DESTDIR="$PWD/a root" PREFIX=/opt/x
    assert_equal "$(find "a root" -type f -printf '%P %m\n' | sort)" "opt/x/bin/pgheal-check 755
opt/x/lib/libpgheal.so 644
opt/x/share/man/man1/pgheal-check.1 644
opt/x/share/man/man7/pgheal.7 644"
    make -s -C "$checkout" uninstall DESTDIR="$PWD/a root" PREFIX=/opt/x
    assert_equal "$(find "a root" -type f)" ""
}

test_dist_has_both_architectures_with_checksums() {
    need dist
    (cd "$dist" && sha256sum --check SHA256SUMS) | sed -E 's/[0-9]+\.[0-9]+\.[0-9]+/V/' | sort >sums
    assert_equal "$(<sums)" "pgheal-V-linux-aarch64.tar.gz: OK
pgheal-V-linux-x86_64.tar.gz: OK
pgheal_V_amd64.deb: OK
pgheal_V_arm64.deb: OK"
}

test_the_debs_are_lintian_clean() {
    need dist
    expect_status 0 "${unprivileged[@]}" env HOME=/nonexistent \
        lintian --no-cfg --fail-on error,warning "$dist"/*.deb
}

test_the_tarball_heals_on_glibc_2_17() {
    [[ $machine == x86_64 ]] || skip "this needs an x86-64 machine"
    unpack x86_64
    need old_libpq
    need_server
    local old=("$sysroot/lib64/ld-2.17.so" --library-path "$sysroot/lib64")
    local probe=("${old[@]}" ./probe "$build/ship/old-libpq/lib/libpq.so.5" "$conninfo")
    expect_status 0 "${probe[@]}"
    assert_has out '^tenant lost$'
    expect_status 0 env LD_PRELOAD="$PWD/lib/libpgheal.so" "${probe[@]}"
    assert_has out '^glibc 2\.17$'
    assert_probe_healed
    expect_status 0 env LD_PRELOAD="$PWD/lib/libpgheal.so" "${old[@]}" bin/pgheal-check
}

test_the_arm64_tarball_loads_on_glibc_2_17() {
    unpack aarch64
    expect_status 0 qemu-aarch64 -E LD_PRELOAD="$PWD/lib/libpgheal.so" \
        "$sysroot/lib64/ld-2.17.so" --library-path "$sysroot/lib64" bin/pgheal-check
    assert_has out '\(preloaded\)$'
}

test_the_arm64_tarball_heals_through_the_dlsym_wrapper() {
    unpack aarch64
    need arm64_libpq
    need_server
    local qemu=(qemu-aarch64 -L "$build/ship/arm64")
    expect_status 0 "${qemu[@]}" ./probe libpq.so.5 "$conninfo"
    assert_has out '^tenant lost$'
    expect_status 0 "${qemu[@]}" -E LD_PRELOAD="$PWD/lib/libpgheal.so" ./probe libpq.so.5 "$conninfo"
    assert_probe_healed
}
