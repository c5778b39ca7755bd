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
expect 'accuracy=1$' classify_folder pictures --epochs 1 --weights pictures.model
refuses 'none.model' classify_folder pictures --weights none.model
refuses 'its model needs --size 8' classify_folder pictures --size 16 --weights pictures.model
refuses 'none.model' classify_signals signals --rows 2 --columns 100 --weights none.model
"$built/classify_folder" predict pictures/dark/1.PGM --weights pictures.model --out more.model 2>&1 | grep -e '--out has no effect'
printf 'dark/1.PGM,\xbf\xf3\xb3w\n' >labels.csv
refuses 'has only the class żółw' classify_folder pictures --labels labels.csv --encoding ISO-8859-2
printf 'made today\nfile\tlabel\ndark/1.PGM\tdark\ndark/2.PGM\tNA\n' >gaps.tsv
refuses 'set skip_missing' classify_folder pictures --labels gaps.tsv --strict
refuses 'has only the class dark' classify_folder pictures --labels gaps.tsv --strict --skip-missing true --delimiter tab --header-line 2
expect 'accuracy=1$' classify_signals signals --rows 2 --columns 100 --epochs 40
refuses '2x99 values of int16 take 396 bytes, but it has 400' classify_signals signals --rows 2 --columns 99
echo '<html>' >pictures/dark/page.jpg
refuses 'page.jpg: it is an HTML page' classify_folder pictures
expect ' skipped=1 ' classify_folder pictures --size 8 --epochs 1 --skip-bad
refuses 'pictures.model: it is in Millrace' fine_tune pictures --size 32 --weights pictures.model --skip-bad
refuses 'there is no network named "vgg"' fine_tune pictures --weights pictures.model --network vgg
refuses 'it takes no --body-rate' fine_tune pictures --weights pictures.model --freeze --body-rate 0.1
refuses '"conv1" is not a value for --names' fine_tune pictures --weights pictures.model --names conv1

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
expect 'mean_iou=(1|0\.9[0-9]*)$' segment scenes masks --classes dark=0,bright=255 --ignore 9 --steps 1 --patch 16 --weights scenes.model
refuses 'none.model' super_resolve train scenes --out more.model --weights none.model

# The same scenes as signed 16-bit values, which are all negative, with masks that ignore -100.
# int16_rows FIRST LEFT RIGHT: an .npy file of 18 rows of 21, from the bytes of the first row's value and of each side's.
int16_rows() {
  printf '\x93NUMPY\1\0\x46\0%-69s\n' "{'descr': '<i2', 'fortran_order': False, 'shape': (18, 21), }"
  for y in $(seq 18); do
    for x in $(seq 21); do
      if ((y == 1)); then printf %b "$1"; elif ((x <= left)); then printf %b "$2"; else printf %b "$3"; fi
    done
  done
}
mkdir -p ct ct_masks tissues/{low,high}
for left in 5 6 7 14; do
  int16_rows '\x18\xfc' '\x18\xfc' '\xe0\xfc' >"ct/$left.npy"
  int16_rows '\x9c\xff' '\xff\xff' '\x01\x00' >"ct_masks/$left.npy"
  int16_rows '\x18\xfc' '\x18\xfc' '\x20\xfc' >"tissues/low/$left.npy"
  int16_rows '\xe0\xfc' '\xe0\xfc' '\xe8\xfc' >"tissues/high/$left.npy"
done
expect 'mean_iou=(1|0\.9[0-9]*)$' segment ct ct_masks --classes air=-1,lung=1 --ignore -100 --steps 80 --patch 16 --out ct.model
expect '^masks=4$' segment predict ct --weights ct.model --to ct_predicted
expect 'mean_iou=(1|0\.9[0-9]*)$' segment ct ct_predicted --classes air=-1,lung=1 --steps 1 --patch 16 --weights ct.model
"$built/segment" predict scenes/1.pgm --weights ct.model 2>&1 | grep 'but the model learnt from int16'
expect 'accuracy=1$' classify_folder tissues --size 8 --epochs 40 --out tissues.model
"$built/classify_folder" predict tissues/high/5.npy --weights tissues.model | grep ': high ('
expect '^height=36 width=42$' super_resolve upscale ct/5.npy large.npy --weights sharp.model

# Pictures whose level is in a table, in another order than the files'. The amount also depends on a second column.
mkdir -p harvest/photos
echo 'photo;extra;amount;level' >harvest/table.csv
for i in $(seq 60); do
  level=$((i * 37 % 61 * 4))
  echo "P2 1 1 255 $level" >"harvest/photos/$i.pgm"
  echo "$i.pgm;$((i % 7)),5;$((level + 20 * (i % 7)));$level"
done | sort -t ';' -k 4 -n >>harvest/table.csv
expect '^samples=60 mae=.* rmse=[0-9]\.[0-9]*$' photo_and_table harvest/table.csv --files photo --inputs extra --targets amount,level --size 8 --epochs 60 --batch-size 16 --predictions held_out.csv --onnx harvest.onnx
grep -x 'sample,"predicted_amount","actual_amount","predicted_level","actual_level"' held_out.csv
expect 'rmse=[2-5][0-9]\.[0-9]*$' photo_and_table harvest/table.csv --files photo --targets amount --size 8 --batch-size 16
echo '61.pgm;1;2;3' >>harvest/table.csv
refuses 'name the column "amount" twice' photo_and_table harvest/table.csv --files photo --inputs amount --targets amount
refuses 'line 62: "61.pgm" is not among the files' photo_and_table harvest/table.csv --files photo --targets amount
