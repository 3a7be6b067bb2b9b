#!/usr/bin/env bash
# Builds and runs programs outside the checkout, in each way that docs/installing.md offers.
# `./dev test-install` runs this. It takes what is committed, as `meson dist` and git do.
set -euo pipefail
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
prefix=$work/prefix
quick=(-Doptimization=0 -Ddebug=false)

# step TITLE COMMAND...: shows the command's output only if it fails.
step() {
  local start=$SECONDS status
  # Not inside `if` or `||`, which would turn `set -e` off in the command.
  set +e
  (
    set -ex
    "${@:2}"
  ) &>"$work/log"
  status=$?
  set -e
  if ((status != 0)); then
    tail -n 60 "$work/log"
    echo "FAILED: $1"
    exit 1
  fi
  echo "ok: $1 ($((SECONDS - start)) s)"
}

# copy_out FOLDER NAME: enters a copy of one folder of the archive.
copy_out() {
  cp -r "$work"/tickwire-*/"$1" "$work/$2"
  cd "$work/$2"
}

make_archive() {
  git clone -q "$checkout" "$work/clone"
  cd "$work/clone"
  meson setup build -D{tests,perf,examples}=disabled
  meson dist -C build --no-tests --formats gztar
  tar -xf build/meson-dist/tickwire-*.tar.gz -C "$work"
}

install_archive() {
  cd "$work"/tickwire-*/
  meson setup build --prefix "$prefix" "${quick[@]}" -D{tests,perf,examples}=disabled
  meson install -C build
  rm -r build include src
  cd "$work"
  "$prefix/bin/tickwire" keygen
}

hello_by_pkg_config() {
  copy_out examples/hello hello
  g++ -std=c++20 *.cc $(pkg-config --cflags --libs tickwire)
  ./a.out
}

hello_c_by_pkg_config() {
  copy_out examples/hello_c hello_c
  gcc -std=c99 *.c $(pkg-config --cflags --libs tickwire-c)
  ./a.out
}

football_by_pkg_config() {
  copy_out examples/play play
  copy_out examples/football football
  g++ -std=c++20 -DFOOTBALL_WINDOW *.cc ../play/window.cc \
    $(pkg-config --cflags --libs tickwire-physics tickwire-hosting sdl2)
  ./a.out
  ./a.out serve --help
}

# Taking every object of a library shows whether its file names all that it needs.
each_library_links_whole() {
  local archive name
  echo 'int main() {}' >"$work/empty.cc"
  for archive in "$(pkg-config --variable=libdir tickwire)"/libtickwire*.a; do
    name=$(basename "$archive" .a)
    g++ "$work/empty.cc" -o "$work/empty" -Wl,--whole-archive "$archive" -Wl,--no-whole-archive \
      $(pkg-config --libs "${name#lib}")
  done
}

by_cmake() {
  copy_out tests/install/cmake by-cmake
  cp "$work"/tickwire-*/examples/{hello/*,hello_c/*,fleet/{server.cc,arena.h}} .
  unset PKG_CONFIG_PATH
  cmake -B build -G Ninja -DCMAKE_PREFIX_PATH="$prefix"
  cmake --build build
  build/hello
  build/hello_c
  build/server --help
}

as_subproject() {
  copy_out tests/install/meson as-subproject
  cp "$work"/tickwire-*/examples/hello/hello.cc .
  mkdir subprojects
  printf '%s\n' '[wrap-git]' "url = file://$work/clone" 'revision = HEAD' \
    '[provide]' 'dependency_names = tickwire' >subprojects/tickwire.wrap
  unset PKG_CONFIG_PATH
  meson setup build "${quick[@]}" --force-fallback-for=tickwire
  meson compile -C build hello
  build/hello
}

step "meson dist makes an archive" make_archive
step "the archive builds and installs, and the command runs" install_archive
PKG_CONFIG_PATH=$(dirname "$(find "$prefix" -name tickwire.pc)")
export PKG_CONFIG_PATH
step "hello builds with pkg-config, and runs" hello_by_pkg_config
step "hello_c builds with pkg-config, and runs" hello_c_by_pkg_config
step "football builds with pkg-config, and plays a match" football_by_pkg_config
step "each static library links whole with its own pkg-config file" each_library_links_whole
step "both and a hosted server build with the CMake package, and run" by_cmake
step "hello builds with Tickwire as a Meson subproject from git, and runs" as_subproject
