# shellcheck shell=bash
# Bash completion for latchbus. Commands, options and operands are read from the program's --help,
# and keys and other names from the bus. Those are data, so they never go through `compgen -W`,
# which would expand them. The helpers use the local variables of `_latchbus`.

# Offers the lines of standard input that start with the word being completed.
_latchbus_offer() {
  local line
  while IFS= read -r line; do
    # A name that the program had to quote holds characters that do not belong on a command line.
    [[ $line == "$typed"* && $line != \"* ]] || continue
    line=${line#"$kept"}
    if [[ ! $quoted ]]; then
      printf -v line %q "$line"
    elif [[ $line == *[\'\"\\\$\`\!]* ]]; then
      continue # Inside an open quote, these cannot be escaped.
    fi
    COMPREPLY+=("$line")
  done
}

# Runs the program on the bus that the command line names, without keeping the user waiting.
_latchbus_ask() { timeout 2 "$program" "${bus[@]}" "$@" 2>/dev/null; }

# The keys and the branches at the level that is being typed.
_latchbus_keys() {
  local branch=''
  [[ $typed == */* ]] && branch=${typed%/*}/
  _latchbus_ask ls -- "$branch#" | cut -f 1 | BRANCH=$branch awk '{
    start = length(ENVIRON["BRANCH"])
    slash = index(substr($0, start + 1), "/")
    print slash ? substr($0, 1, start + slash) : $0
  }' | uniq
}

_latchbus_commands() { sed -nE '/^Commands:/,/^$/s/^  ([a-z]+).*/\1/p' <<<"$help"; }

# What stands for an option's value in the help. Empty if it takes none.
_latchbus_placeholder() {
  awk -v option="$1" '/^  -/ && ($1 == option || $1 == "-o," option) &&
    $2 ~ /^([A-Z]+|[a-z0-9]+(\|[a-z0-9]+)+)$/ && index($0, $1 " " $2) { print $2 }' <<<"$help"
}

# What stands for the operand that is being typed.
_latchbus_operand() {
  local -a names
  read -ra names < <(sed -nE 's/^Usage:.*\[OPTIONS\]//p' <<<"$help" | tr -d '[]')
  if ((${#operands[@]} < ${#names[@]})); then
    echo "${names[${#operands[@]}]%...}"
  elif [[ ${names[*]} == *... ]]; then
    echo "${names[-1]%...}"
  fi
}

_latchbus_complete() {
  case $1 in
    COMMAND) _latchbus_offer < <(_latchbus_commands) ;;
    BUS) _latchbus_offer < <(_latchbus_ask buses) ;;
    KEY | PATTERN)
      _latchbus_offer < <(_latchbus_keys)
      [[ ${COMPREPLY[*]} == */ ]] && compopt -o nospace 2>/dev/null
      ;;
    STREAM) _latchbus_offer < <(_latchbus_ask stream ls | cut -f 1) ;;
    DURABLE) _latchbus_offer < <(_latchbus_ask durable ls -- "${operands[0]-}" | cut -f 2) ;;
    TYPE)
      _latchbus_offer < <(printf '%s\n' bool {i,u}{8,16,32,64} f32 f64 tensor && compgen -f -- "$typed")
      ;;
    FILE | DIR)
      compopt -o filenames 2>/dev/null
      mapfile -t COMPREPLY < <(compgen "$([[ $1 == DIR ]] && echo -d || echo -f)" -- "$typed")
      ;;
    *'|'*) _latchbus_offer <<<"${1//|/$'\n'}" ;;
  esac
}

_latchbus() {
  local program=${1/#\~/$HOME} help word index option='' placeholder='' typed='' kept='' quoted=''
  local -a path=() operands=() bus=() words=()
  COMPREPLY=()

  # Bash splits words at = and :, which keys may hold. It replaces only what follows the last.
  local rest=$COMP_LINE
  for ((index = 0; index <= COMP_CWORD; ++index)); do
    word=${COMP_WORDS[index]}
    if ((index == 0)) || [[ $rest == [[:space:]]* ]]; then
      words+=("$word")
    else
      words[-1]+=$word
    fi
    rest=${rest#*"$word"}
  done
  typed=${words[-1]}
  [[ $typed =~ ^(\'[^\']*|\"[^\"]*)$ ]] && quoted=yes
  typed=${typed//[\\\'\"]/}

  help=$("$program" --help 2>/dev/null) || return 0
  for word in "${words[@]:1:${#words[@]}-2}"; do
    word=${word//[\\\'\"]/}
    [[ $word == -o && ! $placeholder ]] && word=--output
    if [[ $placeholder ]]; then
      [[ $option == --bus ]] && bus=(--bus "$word")
      placeholder=''
    elif [[ $word == --* ]]; then
      option=$word
      placeholder=$(_latchbus_placeholder "$option")
      [[ $word == --bus=* ]] && bus=("$word")
    elif [[ $'\n'$(_latchbus_commands)$'\n' == *$'\n'"$word"$'\n'* && $word ]]; then
      path+=("$word")
      help=$("$program" "${path[@]}" --help 2>/dev/null)
    else
      operands+=("$word")
    fi
  done

  if [[ ! $placeholder && $typed == --*=* ]]; then
    placeholder=$(_latchbus_placeholder "${typed%%=*}")
    typed=${typed#*=}
  elif [[ ! $placeholder && $typed == -* ]]; then
    _latchbus_offer < <(sed -nE 's/^  (-[ho],)?(--[a-z-]+).*/\2/p' <<<"$help")
    return 0
  fi
  [[ ${words[-1]} != [\'\"]* && $typed == *[=:]* ]] && kept=${typed%"${typed##*[=:]}"}
  _latchbus_complete "${placeholder:-$(_latchbus_operand)}"
  return 0
}

complete -F _latchbus latchbus
