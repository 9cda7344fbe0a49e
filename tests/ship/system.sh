# shellcheck shell=bash disable=SC2154
# Installs and images, on a small system of their own that holds psql and make.

base=$build/ship/base.tar
# With vfs and chroot isolation, buildah needs no engine, and no more rights than chroot and mount.
export BUILDAH_ISOLATION=chroot CONTAINERS_STORAGE_CONF=$work/storage.conf
# Left to itself, a newer buildah raises the hard limits, which root in a container may not.
buildah_options=(--pull-never --network host --ulimit nofile=1024:1024 --ulimit nproc=4096:4096)

make_base_tarball() {
    can_be_root || skip "this needs root or sudo"
    [[ ! -e $base ]] || return 0
    find_mirror
    mkdir -p "$build/ship"
    as_root debootstrap --variant=minbase --include=postgresql-client,make "$suite" "$work/base" "$mirror"
    as_root tar -C "$work/base" --exclude='./dev/*' --exclude='./var/cache/apt/*' \
        --exclude='./var/lib/apt/lists/*' --exclude='./usr/share/locale/*' -c . >"$base.part"
    mv "$base.part" "$base"
}

# Makes ./root.
unpack_base() {
    need base_tarball
    mkdir root
    as_root tar -C root -xf "$base"
    as_root sh -c ': >root/dev/null'
}

in_root() {
    as_root chroot root "$@"
}

test_make_install_heals_by_bare_name_with_the_checkout_gone() {
    need checkout
    unpack_base
    as_root flock "$checkout" cp -a "$checkout" root/checkout
    in_root make -s -C /checkout install
    as_root mv root/checkout gone
    assert_heals in_root env LD_PRELOAD=libpgheal.so psql

    as_root mv gone root/checkout
    in_root make -s -C /checkout uninstall
    in_root ldconfig -p >cache
    assert_lacks cache pgheal
}

test_the_deb_heals_by_bare_name_and_leaves_nothing_behind() {
    need dist
    unpack_base
    as_root cp "$dist"/pgheal_*_"$(dpkg --print-architecture)".deb root/tmp/package.deb
    in_root dpkg --install /tmp/package.deb
    assert_heals in_root env LD_PRELOAD=libpgheal.so psql
    in_root dpkg --purge pgheal
    assert_equal "$(as_root find root -name '*pgheal*')" ""
}

make_layer() {
    can_be_root || skip "this needs root or sudo"
    need checkout
    as_root unshare --mount true || skip "buildah needs the right to make a mount namespace"
    printf '[storage]\ndriver = "vfs"\ngraphroot = "%s"\nrunroot = "%s"\n' "$work/images" "$work/run" \
        >"$CONTAINERS_STORAGE_CONF"
    as_root buildah from "${buildah_options[@]}" scratch ||
        skip "buildah cannot make a container here; newer ones need the package netavark"
    # Not as root, so that what is fetched into BUILD stays the user's.
    ! command -v micromamba || "$top/scripts/packaging/sysroot" "$machine"
    as_root flock "$checkout" make -s -C "$checkout" image ENGINE=buildah
}

make_images() {
    need base_tarball
    need layer
    local container
    container=$(as_root buildah from "${buildah_options[@]}" scratch)
    as_root buildah add -q "$container" "$base" /
    as_root buildah run --network host "$container" -- install -d -m 2775 -g staff /usr/local/{bin,lib}
    as_root buildah config --env LD_PRELOAD=libm.so.6 "$container"
    as_root buildah commit -q --rm "$container" base
}

# Usage: run_in_container CONTAINER COMMAND...
# buildah's own relay now and then drops what a command wrote last, so the streams go around it.
run_in_container() {
    local streams status=0 readers=()
    streams=$(mktemp -d "$work/streams.XXXXXX")
    mkfifo "$streams"/{in,out,err}
    cat <&0 >"$streams/in" 2>&- &
    local writer=$!
    cat "$streams/out" &
    readers+=($!)
    cat "$streams/err" >&2 &
    readers+=($!)
    # shellcheck disable=SC2016
    as_root buildah run --network host --volume "$streams:/streams" "$1" -- \
        sh -c 'exec "$@" </streams/in >/streams/out 2>/streams/err' sh "${@:2}" \
        </dev/null >"$streams/out" 2>"$streams/err" || status=$?
    kill "$writer" 2>/dev/null || true
    wait "${readers[@]}"
    return $status
}

# Usage: start_container IMAGE; sets in_container, to put before a command.
start_container() {
    local container
    container=$(as_root buildah from "${buildah_options[@]}" "$1")
    in_container=(run_in_container "$container")
}

assert_directories_kept() {
    assert_equal "$("${in_container[@]}" stat -c '%a %G' /usr/local/{bin,lib})" $'2775 staff\n2775 staff'
}

test_an_image_that_copies_the_layer_as_the_manual_says_heals() {
    need images
    mkdir context
    { echo "FROM base" && grep -E '^(COPY --from|ENV LD_PRELOAD)' "$top/docs/install.md"; } >context/Containerfile
    assert_equal "$(wc -l <context/Containerfile)" 3
    as_root buildah build "${buildah_options[@]}" -t application context
    start_container application
    assert_directories_kept
    assert_heals "${in_container[@]}" psql
    assert_does_not_heal "${in_container[@]}" env PGHEAL=off psql

    expect_status 0 "${in_container[@]}" setpriv --reuid=nobody su --version
    assert_equal "$(<err)" ""
}

test_the_containerfile_adds_pgheal_to_the_preloads_of_a_named_base() {
    need images
    as_root buildah build "${buildah_options[@]}" --build-arg BASE=base -t healed \
        "$top/scripts/container"
    start_container healed
    assert_directories_kept
    assert_heals "${in_container[@]}" psql
    expect_status 0 "${in_container[@]}" pgheal-check psql -Xc '' "$conninfo"
    assert_has err '^1 connection protected'
    assert_equal "$("${in_container[@]}" printenv LD_PRELOAD)" libm.so.6:/usr/local/lib/libpgheal.so
}

test_the_containerfile_stops_on_a_base_without_a_libc() {
    need layer
    # Each build must fail. The cause comes through buildah's relay, so one of three must show it.
    for _ in 1 2 3; do
        ! as_root buildah build "${buildah_options[@]}" --build-arg BASE=pgheal \
            "$top/scripts/container" >>out 2>&1 || fail "the build went through"
    done
    assert_has out 'building at STEP "RUN .*pgheal-check'
    assert_has out 'neither glibc nor musl'
}

test_the_layer_holds_only_pgheal() {
    need layer
    local root
    root=$(as_root buildah mount "$(as_root buildah from --pull-never pgheal)")
    assert_equal "$(as_root find "$root" ! -type d -printf '%P\n' | sort)" "usr/local/bin/pgheal-check
usr/local/lib/libpgheal.so"
}
