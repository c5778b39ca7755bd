#!/usr/bin/env bash
# The examples that read folders of images and signals.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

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
refuses 'pictures.model: it is in Millrace' fine_tune pictures --size 32 --weights pictures.model --skip-bad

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
