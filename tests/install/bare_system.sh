# shellcheck shell=bash disable=SC2154
# Roots that have none of jitkeep's dependencies, and a user in them who is not root.

readonly user_id=54321

add_user() {
  mkdir -p "$1"/{dev,etc,opt,proc,home/user}
  install -d -m 1777 "$1/tmp"
  chmod 755 "$1"
  echo "user:x:$user_id:$user_id::/home/user:/bin/sh" >>"$1/etc/passwd"
  chown "$user_id" "$1/home/user"
}

# glibc 2.31.
make_debian_11() {
  debootstrap --variant=minbase bullseye "$1" >/dev/null
  add_user "$1"
}

# Nothing but glibc 2.28, as Red Hat 8 has it, and the C++ runtime of GCC 7.
make_oldest_system() {
  mkdir -p "$1/lib64"
  cp -a "$source_dir"/build/conda/x86_64-conda-linux-gnu/sysroot/lib64/*.so* \
    "$source_dir"/build/libstdcxx/lib/libstdc++.so.* "$source_dir"/build/conda/lib/libgcc_s.so.1 "$1/lib64"
  add_user "$1"
}

# add_python ROOT VERSION, without the C++ runtime that conda would bring.
add_python() {
  rm -rf "$1/opt/python"
  micromamba create --yes --quiet --always-copy --prefix "$PWD/$1/opt/python" --channel conda-forge "python=$2" pip
  rm -f "$1"/opt/python/lib/libstdc++.so*
}

# as_user ROOT COMMAND...
as_user() {
  # shellcheck disable=SC2016
  env -i HOME=/home/user PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin unshare --mount sh -ec '
    mount --rbind /dev "$1/dev" && mount --rbind /proc "$1/proc"
    exec chroot --userspec="$0:$0" "$@"' "$user_id" "$@"
}
