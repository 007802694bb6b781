# shellcheck shell=bash
# `need` and `want`, for the project's scripts. Packages go by their Debian and Ubuntu names, but each
# is recognised by something that it provides, so that a copy from anywhere else will do.
# A package may be written as NAME>=VERSION. Only `want` looks at the version.

say() { printf '==> %s\n' "$*" >&2; }

fail() {
  printf 'dev: %s\n' "$*" >&2
  exit 2
}

has_command() { command -v "$1" >/dev/null; }
has_header() { compgen -G "/usr/include/$1" >/dev/null || compgen -G "/usr/local/include/$1" >/dev/null; }

# The interpreter for the Python module. On Debian its packages serve /usr/bin/python3 alone,
# whichever python3 comes first in $PATH.
chosen_python() {
  if [[ -n ${LATCHBUS_PYTHON-} ]]; then
    echo "$LATCHBUS_PYTHON"
  elif is_debian_family; then
    echo /usr/bin/python3
  else
    command -v python3
  fi
}
python_runs() { "$(chosen_python)" -c "$1" &>/dev/null; }

is_present() {
  case $1 in
    dpkg-dev) has_command dpkg-shlibdeps ;;
    flatbuffers-compiler) has_command flatc ;;
    g++-aarch64-linux-gnu) has_command aarch64-linux-gnu-g++ ;;
    googletest) [[ -f /usr/src/googletest/CMakeLists.txt ]] ;;
    groff-base) has_command groff ;;
    iceoryx) has_command iox-roudi ;;
    libabsl-dev) has_header absl/strings/escaping.h ;;
    libbenchmark-dev) has_header benchmark/benchmark.h ;;
    libboost-dev) has_header boost/interprocess/mapped_region.hpp ;;
    libclang-rt-19-dev) compgen -G '/usr/lib/llvm-19/lib/clang/19/lib/*/libclang_rt.tsan*' >/dev/null ;;
    libcli11-dev) has_header CLI/CLI.hpp ;;
    libdeflate-dev) has_header libdeflate.h ;;
    libeigen3-dev) has_header eigen3/Eigen/Core ;;
    libflatbuffers-dev) has_header flatbuffers/idl.h ;;
    libgmock-dev) has_header gmock/gmock.h ;;
    libgtest-dev) has_header gtest/gtest.h ;;
    libhiredis-dev) has_header hiredis/hiredis.h ;;
    libiceoryx-posh-dev) has_header 'iceoryx/*/iceoryx_posh' ;;
    libicu-dev) has_header unicode/uchar.h ;;
    liblmdb-dev) has_header lmdb.h ;;
    liblz4-dev) has_header lz4frame.h ;;
    libsimdjson-dev) has_header simdjson.h ;;
    libmosquitto-dev) has_header mosquitto.h ;;
    libncurses-dev) has_header curses.h ;;
    libprotobuf-dev) has_header google/protobuf/message.h ;;
    libprotoc-dev) has_header google/protobuf/compiler/importer.h ;;
    libssl-dev) has_header openssl/ssl.h ;;
    libxxhash-dev) has_header xxhash.h ;;
    libzmq3-dev) has_header zmq.h ;;
    libzstd-dev) has_header zstd.h ;;
    mosquitto) PATH=$PATH:/usr/sbin:/usr/local/sbin has_command mosquitto ;;
    mosquitto-clients) has_command mosquitto_sub ;;
    ninja-build) has_command ninja ;;
    nlohmann-json3-dev) has_header nlohmann/json.hpp ;;
    nodejs) has_command node ;;
    protobuf-compiler) has_command protoc ;;
    pybind11-dev) has_header pybind11/pybind11.h || python_runs 'import pybind11' ;;
    python3-dev) python_runs 'import sysconfig; open(sysconfig.get_path("include") + "/Python.h")' ;;
    python3-protobuf) python_runs 'import google.protobuf' ;;
    python3-*) python_runs "import importlib.util as u; assert u.find_spec('${1#python3-}')" ;;
    qemu-user) has_command qemu-aarch64 ;;
    util-linux) has_command unshare && has_command setarch ;;
    xxhash) has_command xxhsum ;;
    *) has_command "$1" ;;
  esac
}

is_debian_family() { has_command apt-get && grep -qsE '^ID(_LIKE)?=.*(debian|ubuntu)' /etc/os-release; }

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

lists_were_updated=
update_lists() {
  if [[ -n $lists_were_updated ]]; then return 0; fi
  lists_were_updated=1
  # One broken source fails the update, though the packages may well come from another.
  as_root apt-get update -qq || say "apt-get update failed; trying with the lists at hand"
}

# need PACKAGE...: installs those that are missing, or ends the script.
need() {
  local missing=() package
  for package in "${@%%>=*}"; do
    is_present "$package" || missing+=("$package")
  done
  if ((${#missing[@]} == 0)); then return 0; fi

  is_debian_family || fail "install what Debian calls these, and try again: ${missing[*]}"
  local sudo=
  if ((EUID != 0)); then
    has_command sudo || fail "there is no sudo; as root, run: apt-get install ${missing[*]}"
    sudo='sudo '
  fi

  say "Installing with ${sudo}apt-get: ${missing[*]}"
  update_lists
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq -o DPkg::Lock::Timeout=600 --no-install-recommends "${missing[@]}" ||
    fail "apt-get could not install: ${missing[*]}"
}

# These two print nothing if there is no such version.
installed_version() { dpkg-query --show "$1" 2>/dev/null | sed -n '1s/.*\t//p' || true; }
offered_version() {
  LC_ALL=C apt-cache -o APT::Cmd::Pattern-Only=true policy "$1" | sed -n 's/^ *Candidate: \([0-9]\)/\1/p'
}

# can_have PACKAGE: whether it is there or apt offers it, and is new enough.
can_have() {
  local name=${1%%>=*} least=0 version=
  if [[ $1 == *'>='* ]]; then least=${1#*>=}; fi
  if is_present "$name"; then
    if [[ $least == 0 ]]; then return 0; fi
    # A copy that apt did not install is taken on trust.
    version=$(installed_version "$name")
    version=${version:-$least}
  elif is_debian_family; then
    # Only a system with no lists is updated, or one that lacks a package would ask for sudo each time.
    if [[ -z $(apt-get indextargets) ]]; then update_lists; fi
    version=$(offered_version "$name")
  fi
  version=${version#*:} # The epoch is Debian's own.
  [[ -n $version ]] && printf '%s\n' "$least" "$version" | sort --version-sort --check=quiet
}

left_out=()

# want PART PACKAGE...: installs the packages if the system has them all. If not, it installs none,
# adds a line to `left_out` and returns 1. With $LATCHBUS_LEAVE_NOTHING_OUT it ends the script then.
want() {
  local lacking=() package
  for package in "${@:2}"; do
    can_have "$package" || lacking+=("$package")
  done
  if ((${#lacking[@]} == 0)); then
    need "${@:2}"
    return 0
  fi
  if [[ -n ${LATCHBUS_LEAVE_NOTHING_OUT-} ]]; then
    fail "cannot leave out $1, but this system lacks: ${lacking[*]}"
  fi
  left_out+=("$1. This system lacks: ${lacking[*]}")
  return 1
}

say_what_is_left_out() {
  local line
  for line in "${left_out[@]}"; do say "Left out: $line"; done
}

# Puts promtool in $PATH. Debian 12 has it only in the prometheus package, which would start a
# server, so that package is unpacked under build/ instead of being installed.
need_promtool() {
  local directory=$PWD/build/promtool
  PATH+=:$directory/usr/bin
  if has_command promtool || ! is_debian_family; then return 0; fi
  if apt-cache show promtool 2>/dev/null | grep -q '^Package:'; then
    need promtool
    return
  fi
  say "Unpacking promtool from the prometheus package into build/promtool"
  mkdir -p "$directory"
  (
    cd "$directory" && apt-get download -qq -o APT::Sandbox::User="$(id -un)" prometheus &&
      dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x ./usr/bin/promtool && rm prometheus_*.deb
  ) || say "That failed, so the tests that need promtool will be skipped. Try: apt-get update"
}

# Installs Foxglove's MCAP and ROS packages under build/, for the tests that exchange files with them.
# The lock file fixes each version and checksum, and npm takes them from whichever registry it is set to.
need_foxglove() {
  local sources=$PWD/tests/recording/foxglove directory=$PWD/build/foxglove
  local part="the tests that exchange files with Foxglove"
  want "$part" 'nodejs>=18' || return 0
  if cmp -s "$sources/package-lock.json" "$directory/installed.json"; then return 0; fi
  want "$part" npm || return 0
  say "Installing Foxglove's packages with npm into build/foxglove"
  mkdir -p "$directory"
  rm -f "$directory/installed.json"
  (
    cd "$directory" && cp "$sources/package.json" "$sources/package-lock.json" . &&
      npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >/dev/null &&
      cp "$sources/package-lock.json" installed.json
  ) || say "That failed, so the tests that need them will be skipped"
}

# Sets $LATCHBUS_RABBITMQ for the test of a cluster. Debian 12 has only RabbitMQ 3, which lacks
# MQTT 5, so this comes from conda-forge and goes under build/.
need_rabbitmq() {
  local directory=${LATCHBUS_RABBITMQ:-$PWD/build/rabbitmq}
  if [[ ! -x $directory/lib/rabbitmq/sbin/rabbitmq-server ]]; then
    say "Installing RabbitMQ 4 from conda-forge into $directory"
    if ! micromamba create --yes --quiet --prefix "$directory" --override-channels \
      --channel conda-forge 'rabbitmq-server=4'; then
      say "That failed, so the test of a RabbitMQ cluster will be skipped. It needs micromamba"
      unset LATCHBUS_RABBITMQ
      return 0
    fi
  fi
  export LATCHBUS_RABBITMQ=$directory
}
