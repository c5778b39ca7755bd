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

# Sets of the user's, whose classes are swapped, and a search.
mkdir -p swapped other/grey
cp -r pictures/dark 'swapped/très bright' && cp -r 'pictures/très bright' swapped/dark && cp pictures/dark/1.PGM other/grey
stops_early '^classes=2 samples=40 .* test_accuracy=1$' classify_folder pictures --weights pictures.model --validate swapped --test pictures
expect ' test_accuracy=0$' classify_folder pictures --weights pictures.model --epochs 1 --test swapped --predictions scored.csv
[[ $(grep -c '^"swapped/dark/.*,"très bright","dark",' scored.csv) == 20 ]]
refuses '--test has the class "grey"' classify_folder pictures --test other
refuses '--patience has no effect in predict' classify_folder predict pictures --weights pictures.model --patience 2
search=(cross_validate pictures --size 8 --folds 2 --epochs 10 --batch-size 5)
expect '^size=8 learning_rate=0.003 .* accuracy=1 test_accuracy=0$' "${search[@]}" --learning-rate 1e-30,0.003 --test swapped \
  --scores folds.csv --out searched.model
[[ $(wc -l <folds.csv) == 5 ]]
"$built/classify_folder" predict pictures/dark/1.PGM --weights searched.model | grep ': dark ('
stops_early '^size=8 ' "${search[@]}" --learning-rate 0.003 --validate swapped

# A folder to predict, with a bad file, and with a name that a spreadsheet would take for a formula.
mkdir -p =new/below && cp pictures/dark/1.PGM '=new/a,"b".pgm' && cp 'pictures/très bright/1.pgm' =new/below && echo '<html>' >=new/page.jpg
refuses 'page.jpg: it is an HTML page' classify_folder predict =new --weights pictures.model
expect '^predicted=2 skipped=1$' classify_folder predict =new --weights pictures.model --skip-bad --predictions new.csv
grep -F "\"'=new/a,\"\"b\"\".pgm\",\"dark\"," new.csv
refuses 'would replace the data' classify_folder predict =new --weights pictures.model --predictions pictures.model

printf 'dark/1.PGM,\xbf\xf3\xb3w\n' >labels.csv
refuses 'has only the class żółw' classify_folder pictures --labels labels.csv --encoding ISO-8859-2
printf 'made today\nfile\tlabel\ndark/1.PGM\tdark\ndark/2.PGM\tNA\n' >gaps.tsv
refuses 'set skip_missing' classify_folder pictures --labels gaps.tsv --strict
refuses 'has only the class dark' classify_folder pictures --labels gaps.tsv --strict --skip-missing true --delimiter tab --header-line 2
raw=(--rows 2 --columns 100)
expect 'accuracy=1$' classify_signals signals "${raw[@]}" --epochs 40 --out signals.model
expect ' loss=0\.[5-7]' classify_signals signals "${raw[@]}" --epochs 40 "${no_learning[@]}"
echo short >signals/low/notes.txt
expect '^predicted=40 skipped=1$' classify_signals predict signals "${raw[@]}" --weights signals.model --skip-bad
rm signals/low/notes.txt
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
halves=(--classes 'dark=0,bright=255' --ignore 9 --patch 16)
stops_early ' mean_iou=0\.[0-7]' segment scenes masks "${halves[@]}" --steps 60 "${no_learning[@]}" --validate scenes --validate-masks masks
refuses '--test and --test-masks go together' segment scenes masks "${halves[@]}" --test scenes
stops_early '^bicubic_psnr=22\.[0-9]+ psnr=([0-9]|1[0-9]|2[0-3])\.' super_resolve train scenes --steps 100 --patch 12 --out idle.model \
  --test scenes "${no_learning[@]}"
cp -r scenes mixed && cp '=new/page.jpg' mixed
expect '^masks=4 skipped=1$' segment predict mixed --weights scenes.model --skip-bad --predictions areas.csv
grep -x 'sample,"predicted_dark","predicted_bright"' areas.csv
awk -F , 'NR > 1 && $2 + $3 == 21 * 18 { ++whole } END { exit whole != 4 }' areas.csv
expect '^predicted=4 skipped=1$' super_resolve upscale mixed enlarged --weights sharp.model --skip-bad --predictions sizes.csv
[[ -s enlarged/10.png ]]
grep -x '"mixed/10.pgm",36,42' sizes.csv
refuses 'page.jpg: it is an HTML page' super_resolve score mixed --weights sharp.model
cp scenes/1.pgm mixed/1.ppm
refuses 'it would be the result of both' segment predict mixed --weights scenes.model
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
expect '^samples=60 mae=.* rmse=[0-9]\.[0-9]*$' photo_and_table harvest/table.csv --files photo --inputs extra --targets amount,level --size 8 --epochs 60 --batch-size 16 --predictions held_out.csv --onnx harvest.onnx --out both.model
grep -x 'sample,"predicted_amount","actual_amount","predicted_level","actual_level"' held_out.csv
expect 'rmse=[2-5][0-9]\.[0-9]*$' photo_and_table harvest/table.csv --files photo --targets amount --size 8 --batch-size 16 --out photo.model
cut -d ';' -f 1,2 harvest/table.csv >harvest/new.csv
expect '^predicted=60$' photo_and_table predict harvest/new.csv --weights both.model --predictions all.csv
# predict repeats what the training wrote for its held-out rows.
awk -F , 'NR == FNR { level[$1] = $3; next } FNR > 1 && ($4 - level[$1]) ^ 2 < 1e-4 { ++same } END { exit same != 12 }' all.csv held_out.csv
refuses 'the model also takes extra, so give a CSV file' photo_and_table predict harvest/photos/1.pgm --weights both.model
expect '^predicted=2 skipped=1$' photo_and_table predict =new --weights photo.model --skip-bad
printf 'photo;amount\n1.pgm;-900\n2.pgm;-901\n' >harvest/far.csv
stops_early '^samples=60 .* rmse=[0-9]{3,4}\.' photo_and_table harvest/table.csv --files photo --targets amount --size 8 --validate harvest/far.csv
echo '61.pgm;1;2;3' >>harvest/table.csv
refuses 'name the column "amount" twice' photo_and_table harvest/table.csv --files photo --inputs amount --targets amount
refuses 'line 62: "61.pgm" is not among the files' photo_and_table harvest/table.csv --files photo --targets amount
