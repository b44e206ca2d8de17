# shellcheck shell=bash
# The Debian and Ubuntu packages that each part of the project needs. Sourced by ./run and .ci/run.
# shellcheck disable=SC2034
library_packages=(gcc libc6-dev cmake ninja-build libhwloc-dev)
demo_packages=("${library_packages[@]}" pkg-config libpng-dev nettle-dev libxxhash-dev node-llhttp
    libfftw3-dev libjxl-dev libzstd-dev)
test_packages=("${demo_packages[@]}" g++ libcunit1-dev git gdb valgrind curl wrk
    libjxl-testdata zstd)
bench_packages=("${library_packages[@]}" pkg-config g++ libbenchmark-dev nettle-dev)
peer_packages=(libtbb-dev cargo librust-rayon-dev librust-tokio-dev libboost-fiber-dev golang-go
    libuv1-dev)
client_packages=(libcurl4-openssl-dev libhiredis-dev libpq-dev libssl-dev librabbitmq-dev)
server_packages=("${client_packages[@]}" redis-server postgresql rabbitmq-server openssl procps ca-certificates)
mpi_packages=(libopenmpi-dev openmpi-bin)
aarch64_packages=(gcc-aarch64-linux-gnu g++-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)
# For arm64. aarch64_sysroot.sh unpacks them, with what they depend on; they are never installed.
sysroot_packages=(libc6-dev libstdc++6 libhwloc-dev libcunit1-dev)

# Installs those of its arguments that are missing. Fails if it cannot.
install_packages() {
    if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
        echo "This needs what Debian calls: $*" >&2
        return 1
    fi
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null) == *"ok installed"* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}" >&2
    # One unreachable source fails the update, yet the others may be enough.
    "${as_root[@]}" apt-get update -qq </dev/null >&2 || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq -y --no-install-recommends "${missing[@]}" </dev/null >/dev/null && return
    echo "Could not install them. As root, run: apt-get install ${missing[*]}" >&2
    return 1
}
