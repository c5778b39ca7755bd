#!/usr/bin/env bash
# The examples that take MAT files.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# variable NAME ROWS COLUMNS: a variable of a version 4 file, from int16 values in column-major order on standard input.
variable() {
  printf %b "$(awk -v name="$1" -v rows="$2" -v columns="$3" '
    function little(value, size) { for (; size > 0; --size) { printf "\\x%02x", value % 256; value = int(value / 256) } }
    BEGIN { little(30, 4); little(rows, 4); little(columns, 4); little(0, 4); little(length(name) + 1, 4); printf "%s\\x00", name }
    { little(($1 + 65536) % 65536, 2) }')"
}

# A first-order lag: as two row vectors, as a matrix, and as that matrix transposed.
awk 'BEGIN { for (t = 0; t < 300; ++t) { u = int(5000 * sin(t * t)); y = 0.8 * y + u; print u, int(y) } }' >lag
{
  cut -d ' ' -f 1 lag | variable drive 1 300
  cut -d ' ' -f 2 lag | variable level 1 300
  { cut -d ' ' -f 1 lag && cut -d ' ' -f 2 lag; } | variable tall 300 2
  tr ' ' '\n' <lag | variable wide 2 300
  seq 10 | variable short 10 1
} >lag.mat
series=(forecast lag.mat --train 0:200 --test 200:300 --delays 1 --hidden 3)
close='^one_step_rmse=[0-9]\.[0-9]+ '
expect "$close" "${series[@]}" --output level --input drive --strict
expect "$close" "${series[@]}" --variable tall --output 2 --input 1 --strict
cp predictions.csv tall.csv
expect "$close" "${series[@]}" --variable wide --input 1 --channels rows --strict
cmp predictions.csv tall.csv
expect '^one_step_rmse=[0-9]{4}' "${series[@]}" --variable level
refuses 'its rows were taken for channels' "${series[@]}" --variable wide --strict
refuses 'its variables are drive, level, tall, wide, short' "${series[@]}" --variable height
refuses 'it has no column 3' "${series[@]}" --variable tall --output 3
refuses 'short has 10 steps, but level has 300' "${series[@]}" --output level --input short
refuses 'tall is a matrix' "${series[@]}" --output tall

# Tones of two pitches. Each file names its variables differently.
tone() { awk -v pitch="$1" -v steps="$2" 'BEGIN { for (t = 0; t < steps; ++t) print int(1000 * sin(pitch * t)) }'; }
recording() { tone "$2" "$3" | variable "X$1_DE_time" "$3" 1 && tone 1 "$3" | variable "X$1_FE_time" "$3" 1; }
mkdir -p rig takes/{low,high}
recording 97 0.2 1300 >rig/low.mat
recording 105 2 1300 >rig/high.mat
expect '^classes=2 samples=40 .*accuracy=1$' classify_signals rig --variable '*_DE_time' --window 64 --epochs 30 --out rig.model
"$built/classify_signals" predict rig/high.mat --variable '*_DE_time' --weights rig.model | grep ': high ('
expect '^classes=2 samples=42 .* test_accuracy=1$' classify_signals rig --variable '*_DE_time' --window 64 --epochs 1 --weights rig.model --test rig
expect '^predicted=2$' classify_signals predict rig --variable '*_DE_time' --weights rig.model
refuses 'must match one variable, but it matches X105_DE_time, X105_FE_time' classify_signals rig --variable '*_time'
refuses 'give a smaller --window' classify_signals rig --variable '*_DE_time'
refuses '--variable NAME' classify_signals rig
for i in 1 2 3 4; do
  recording "$i" "0.2$i" $((100 + i)) >"takes/low/$i.mat"
  recording "$i" "2.$i" $((100 + i)) >"takes/high/$i.mat"
done
expect '^classes=2 samples=8 .*accuracy=1$' classify_signals takes --variable '*_DE_time,*_FE_time' --epochs 40
expect '^classes=2 samples=24 ' classify_signals takes --variable '*_DE_time' --window 32 --epochs 1
