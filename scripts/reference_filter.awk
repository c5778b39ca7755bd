# Shows Doxygen the public part of one header, with each line in its place, so that the headers need no Doxygen commands.
# It blanks the namespace detail, makes internal members private, and puts the header's names under a topic.

BEGIN {
  # Users reach the members of these classes in detail, as the bases of public classes or as the datastores of folders.
  reachable = "^class (AnyModel|ModelCore|CriterionCore|OptimizerCore|TrainerCore|FileFolder|PairedVolumes) .*[{]$"

  count_of["two"] = 2; count_of["three"] = 3; count_of["four"] = 4; count_of["five"] = 5

  # The first pattern that fits a header's path gives its topic. docs/reference.dox describes the topics.
  patterns = split("nn/losses/(loss|targets)[.] extending  nn/losses/ losses" \
    "  nn/(layer|shape_rule)[.]|core/(math|lengths)|backend/(grid|draw|operations|buffer)|gradient_check extending" \
    "  nn/layers/ layers  nn/(tags|initializers) tags  nn/|networks/ networks" \
    "  model/|engine/|backend/parameters models  backend/|cuda|instruction_set|core_budget devices" \
    "  data/(sources/|audio/audio_folder) sources  data/views/ views  data/(transforms|audio)/ transforms" \
    "  data/pictures/|inspect/ pictures  data/ datastores  io/ files" \
    "  train/callbacks/|train/checkpoint/|train/progress|report/ callbacks  optim/ optimizers  train/ training" \
    "  evaluation/ evaluation  series/ series  parallel/ parallel  interop/ interop  . basics", topics, " ")
}

function topic_of(path,   i) {
  sub(/.*include\/millrace\//, "", path)
  for (i = 1; i < patterns; i += 2) if (path ~ topics[i]) return topics[i + 1]
}

{ line[NR] = $0 }

!in_detail && /^namespace (millrace::)?detail[a-z_:]* [{]$/ {
  in_detail = $2
  opening = NR
  hidden[NR] = 1
}

in_detail && $0 == "}  // namespace " in_detail {
  in_detail = ""
  hidden[NR] = hidden[opening]
  next
}

in_detail && $0 ~ reachable {
  in_reachable = 1
  hidden[opening] = 0
  for (i = NR - 1; hidden[i] && line[i] ~ /^(\/\/\/|template)/; i--) hidden[i] = 0
}

in_detail && !in_reachable { hidden[NR] = 1; next }

/^};$/ { in_reachable = 0 }

/^namespace millrace [{]$/ { line[NR] = $0 " /** \\addtogroup " topic_of(FILENAME) " */ /** @{ */" }

/^}  \/\/ namespace millrace$/ { line[NR] = "/** @} */ }" }

# Doxygen takes inherited constructors for new members.
/^  using Error::Error;$/ { line[NR] = "" }

/^  \/\/ The rest is internal/ { line[NR] = " private:" }

/\/\/\/<? Internal([.]|$)/ { sub(/Internal[.]?/, "\\private ", line[NR]) }

/^ *\/\/\/ (Internal[.] )?These (two|three|four|five) / { sharers[NR] = count_of[$2 == "These" ? $3 : $4] }

# The name that a declaration of one line declares.
function declared_in(text) {
  if (match(text, /operator[^(]+/)) return substr(text, RSTART, RLENGTH)
  sub(/( =|[({;]).*/, "", text)
  sub(/.* /, "", text)
  return text
}

# A comment that starts with "These three" is for the three declarations below it, each of which is one line.
function share_comment(at, count,   i, comment, names) {
  for (; line[at] ~ /^ *\/\/\//; at++) {
    comment = comment substr(line[at], index(line[at], "///") + 3)
    line[at] = ""
  }
  for (i = 0; i < count; i++) names = names (i == 0 ? "" : i + 1 < count ? ", " : " and ") "`" declared_in(line[at + i]) "`"
  sub(/These [a-z]+/, names, comment)
  for (i = at; i < at + count && line[i] ~ /[;}]$/; i++) line[i] = "/**" comment " */" line[i]
}

END {
  for (i in sharers) share_comment(i + 0, sharers[i])
  for (i = 1; i <= NR; i++) print hidden[i] ? "" : line[i]
}
