#!/usr/bin/env bash
# Unpacks Debian's arm64 libraries into build/aarch64-sysroot, for the preset aarch64.
# apt gets a state of its own: adding an architecture to the system's could upgrade its C library.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=cmake/packages.sh
source cmake/packages.sh

sysroot=build/aarch64-sysroot
[[ -f $sysroot/packages && $(<$sysroot/packages) == "${sysroot_packages[*]}" ]] && exit

state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
chmod 755 "$state" # apt downloads as a user of its own
mkdir -p "$state"/{lists,archives}/partial
touch "$state/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State="$state"
    -o Dir::State::status="$state/status" -o Dir::Cache="$state" -o Debug::NoLocking=true)

# One unreachable source fails the update, yet the others may be enough.
"${apt[@]}" update </dev/null || true
"${apt[@]}" install -y --download-only --no-install-recommends "${sysroot_packages[@]}" </dev/null

rm -rf $sysroot
mkdir -p $sysroot
for package in "$state"/archives/*.deb; do dpkg -x "$package" $sysroot; done
[[ -e $sysroot/lib ]] || ln -s usr/lib $sysroot/lib
echo "${sysroot_packages[*]}" >$sysroot/packages
