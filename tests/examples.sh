#!/usr/bin/env bash
# examples.sh FOLDER: runs the examples that are built in FOLDER, as a user would.
set -euo pipefail
built=$1
cd "$(mktemp -d)" && trap 'rm -rf "$PWD"' EXIT

# expect PATTERN COMMAND...: the command succeeds, and its last line matches.
expect() {
  local last
  last=$("$built/$2" "${@:3}" | tail -n 1)
  [[ $last =~ $1 ]] || { echo "${*:2}: expected $1, got: $last" && exit 1; }
}

# refuses TEXT COMMAND...: the command fails, and its last line is an error that holds the text.
refuses() {
  local message
  if message=$("$built/$2" "${@:3}" 2>&1 >/dev/null); then echo "${*:2}: it succeeded" && exit 1; fi
  [[ ${message##*$'\n'} == "error: "*"$1"* ]] || { echo "${*:2}: expected $1, got: $message" && exit 1; }
}

# Twenty dark images of class 0 and twenty bright ones of class 1, as IDX files.
mkdir data
for part in train t10k; do
  { printf '\0\0\10\3\0\0\0\50\0\0\0\34\0\0\0\34' && head -c 15680 /dev/zero && head -c 15680 /dev/zero | tr '\0' 'z'; } |
    gzip >"data/$part-images-idx3-ubyte.gz"
  { printf '\0\0\10\1\0\0\0\50' && head -c 20 /dev/zero && head -c 20 /dev/zero | tr '\0' '\1'; } >"data/$part-labels-idx1-ubyte"
done

expect '^test_loss=[0-9.e-]+ test_accuracy=1$' fashion_mnist --data data --epochs=40 --batch-size 40 --out 'a model'
[[ -s 'a model' ]]
expect '^rmse=0\.00[0-9]+$' own_parts
expect '--report FILE' fashion_mnist --help
refuses 'train-images-idx3-ubyte.gz: cannot open it' fashion_mnist --data nowhere
refuses '"three" is not a value for --epochs' fashion_mnist --epochs three
refuses '--epochs needs a value' fashion_mnist --epochs
refuses 'the number of epochs is 0' fashion_mnist --data data --epochs 0
# Two classes of pictures and of signals, which differ in their level.
for i in $(seq 20); do
  mkdir -p pictures/{dark,'très bright'} signals/{low,high}
  echo "P2 2 1 255 $i 30" >"pictures/dark/$i.PGM"
  echo "P2 1 2 255 $((200 + i)) 230" >"pictures/très bright/$i.pgm"
  head -c 400 /dev/zero | tr '\0' '\1' >"signals/low/$i.dat"
  head -c 400 /dev/zero | tr '\0' 'z' >"signals/high/$i.dat"
done
expect '^classes=2 samples=40 skipped=0 .*accuracy=1$' classify_folder pictures --size 8 --epochs 40 --out pictures.model --sheet sheet.png
[[ -s sheet.png ]]
"$built/classify_folder" predict 'pictures/très bright/1.pgm' --weights pictures.model | grep ': très bright ('
printf 'dark/1.PGM,\xbf\xf3\xb3w\n' >labels.csv
refuses 'has only the class żółw' classify_folder pictures --labels labels.csv --encoding ISO-8859-2
expect 'accuracy=1$' classify_signals signals --rows 2 --columns 100 --epochs 40
refuses '2x99 values of int16 take 396 bytes, but it has 400' classify_signals signals --rows 2 --columns 99
echo '<html>' >pictures/dark/page.jpg
refuses 'page.jpg: it is an HTML page' classify_folder pictures
expect ' skipped=1 ' classify_folder pictures --size 8 --epochs 1 --skip-bad

# Pictures that are bright on one side, with masks whose first row is to be ignored.
mkdir scenes masks
for i in 1 2 3 10; do
  left=$((4 + i))
  row() { printf "$1 %.0s" $(seq "$left") && printf "$2 %.0s" $(seq $((21 - left))); }
  { echo P2 21 18 255 && for _ in $(seq 18); do row 30 220; done; } >"scenes/$i.pgm"
  { echo P2 21 18 255 && row 9 9 && for _ in $(seq 17); do row 0 255; done; } >"masks/${i}_L.pgm"
done
expect 'mean_iou=(1|0\.9[0-9]*)$' segment scenes masks --classes dark=0,bright=255 --ignore 9 --test-last 1 --steps 80 --patch 16 --out scenes.model
[[ -s overlays/10.png ]]
expect '^masks=4$' segment predict scenes --weights scenes.model --to predicted
expect 'mean_iou=(1|0\.9[0-9]*)$' segment scenes predicted --classes dark=0,bright=255 --steps 80 --patch 16
refuses '1_L.pgm holds 9, which is not one of the 2 classes' segment scenes masks --classes dark=0,bright=255
expect '^steps=400 ' super_resolve train scenes --steps 400 --patch 12 --out sharp.model
expect '^bicubic_psnr=22\.[0-9]+ psnr=(2[6-9]|[3-9][0-9])[0-9.]* ssim=0\.9' super_resolve score scenes --weights sharp.model --scale 2
expect '^height=54 width=63$' super_resolve upscale scenes/1.pgm large.png --weights sharp.model --scale 3

# A run that is extended, and one that must not take its place.
resumed=(fashion_mnist --data data --batch-size 20 --checkpoint run --checkpoint-steps 1 --report run.html --onnx run.onnx)
expect test_accuracy= "${resumed[@]}" --epochs 1
"$built/${resumed[0]}" "${resumed[@]:1}" --epochs 2 2>&1 | grep 'resuming from run/step-2.checkpoint'
[[ -s run.html && -s run.onnx ]]
refuses 'the seed was "1" there' "${resumed[@]}" --seed 2
refuses 'pictures.model: it is in Millrace' fine_tune pictures --size 32 --weights pictures.model --skip-bad

expect 'test_accuracy=1$' fashion_mnist --data data --epochs 40 --batch-size 40 --replicas 3
expect '^loss=[0-9.e-]+ test_accuracy=1$' distributed --data data --ranks 3 --steps 30 --batch-size 20
expect '^(\w+_[14]=(1|0\.9)[0-9.]* ?){4}$' custom_datastore

# A first-order lag, beside columns that must do no harm.
awk 'BEGIN { print "date;drive;level;constant;"; for (t = 0; t < 300; ++t) { u = sin(t * t); y = 0.8 * y + u; print "2020-01-01;" u ";" y ";7;" } }' >series.csv
series=(forecast series.csv --output level --input 'drive,constant' --train 0:200 --test 200:300)
small='(0\.000[0-9]+|[0-9.]+e-[0-9]+)'
expect "^one_step_rmse=$small free_run_rmse=$small ms_per_iteration=" "${series[@]}" --delays 1 --hidden 3
[[ -s forecast.html && $(head -n 1 predictions.csv) == '"row","measured_level","one_step_level","free_run_level"' ]]
refuses 'series.csv: this system knows no encoding named "runes"' "${series[@]}" --encoding runes
refuses 'its columns are date, drive, level, constant' "${series[@]}" --output height
refuses 'line 2: column "date" holds "2020-01-01"' "${series[@]}" --input date
refuses 'the series has 100 row(s), but delays of up to 150 need' "${series[@]}" --delays 150

expect '^usable_devices=1$' doctor
refuses 'cannot use the device "gpu": this program was built without CUDA' fashion_mnist --data data --device gpu
"$built/fashion_mnist" --data data --device auto 2>&1 | grep 'chosen: asked for auto; no GPU, as this program was built'
refuses 'unknown argument "--speed"' own_parts --speed 11
refuses 'unknown argument' own_parts -epochs 3
refuses 'its folder does not exist' own_parts --out nowhere/model
