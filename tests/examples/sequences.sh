#!/usr/bin/env bash
# The examples that learn from sequences of different lengths.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# table FIRST_ID COLUMNS: sequences that rise or fall, with the columns in the order given.
table() {
  awk -v first="$1" -v order="$2" 'BEGIN {
    n = split(order, names, ","); print order
    for (id = first; id < first + 20; ++id) for (t = 0; t < 4 + id % 7; ++t) {
      cell["run"] = "r" id; cell["trend"] = id % 2 ? "up" : "down"; cell["time"] = "12:0" t; cell["x"] = (id % 2 ? t : -t) + sin(id * t)
      for (k = 1; k <= n; ++k) printf "%s%s", cell[names[k]], k < n ? "," : "\n"
    } }'
}
table 0 run,time,trend,x >train.csv
table 101 x,trend,time,run >test.csv
trends=(classify_sequences train.csv --test test.csv --id run --label trend)
refuses 'line 2: column "time" holds "12:00"' "${trends[@]}"
expect '^classes=2 samples=20 skipped=0 .* test_accuracy=1$' "${trends[@]}" --ignore time --strict --out trends.model --onnx trends.onnx --report page.html
[[ -s trends.onnx && -s page.html ]]
for network in lstm conv transformer; do
  expect 'test_accuracy=1$' "${trends[@]}" --ignore time --strict --network "$network" --epochs 10
done
stops_early '^classes=2 samples=20 .* test_loss=0\.[5-9]' "${trends[@]}" --ignore time "${no_learning[@]}"
mkdir new && cut -d , -f 1,4 test.csv >new/runs.csv && echo 'run,y' >new/other.csv
expect '^predicted=20 skipped=1$' classify_sequences predict new --weights trends.model --skip-bad --predictions trends.csv
[[ $(grep -c '[13579][^,0-9]*","up",' trends.csv) == 10 ]]
refuses 'there is no network named "rnn"' "${trends[@]}" --ignore time --network rnn
refuses 'a table needs --id COLUMN and --label COLUMN' classify_sequences train.csv --test test.csv

python3 - <<'END'
import math, pathlib, struct, wave
for part in ("train", "test"):
    for name, hertz in (("low", 300), ("high", 2000)):
        pathlib.Path(part, name).mkdir(parents=True)
        for take in range(4):
            rate = 16000 if (part, name, take) == ("test", "low", 3) else 8000
            with wave.open(f"{part}/{name}/{take}.wav", "wb") as file:
                file.setparams((1, 2, rate, 0, "NONE", ""))
                angles = (2 * math.pi * (hertz + 9 * take) * i / rate for i in range(900 + 400 * take))
                file.writeframes(b"".join(struct.pack("<h", int(9000 * math.sin(angle))) for angle in angles))
END
sounds=(classify_sequences train --test test --epochs 8)
refuses '3.wav: its sampling rate is 16000 Hz' "${sounds[@]}"
truncate -s 500 train/high/2.wav
refuses '2.wav: the sound is cut off' "${sounds[@]}" --rate 8000
expect '^classes=2 samples=7 skipped=1 .* test_accuracy=1$' "${sounds[@]}" --rate 8000 --skip-bad --out sounds.model
expect '^predicted=15 skipped=1$' classify_sequences predict train test --weights sounds.model --skip-bad --predictions sounds.csv
grep '^"test/low/3.wav","low",' sounds.csv
refuses '--id has no effect on sounds' classify_sequences predict test --weights sounds.model --id run

# An engine's one sensor shows its wear.
mkdir engines
awk 'BEGIN { for (e = 1; e <= 20; ++e) for (t = 1; t <= 20 + e; ++t) print e, t, 100 - (20 + e - t), 7 }' >engines/train.txt
awk 'BEGIN { for (e = 1; e <= 3; ++e) for (t = 1; t <= 12; ++t) print e, t, 100 - (12 + 5 * e - t), 7 }' >engines/test.txt
printf '5\n10\n15\n' >engines/truth.txt
for window in 100 8; do
  expect '^engines=20 rmse=[01]\.' remaining_life engines --epochs 30 --longest-life 25 --window "$window" --strict --out engines.model
done
expect '^predicted=23 skipped=1$' remaining_life predict engines --weights engines.model --skip-bad --predictions lives.csv
grep -E '^"engine 2 of engines/test.txt",(8|9|10|11)\.' lives.csv
stops_early '^engines=20 rmse=([5-9]|[0-9]{2})\.' remaining_life engines --longest-life 25 --window 8 --validate engines "${no_learning[@]}"
echo 20 >>engines/truth.txt
refuses 'one number for each of the 3 test engines' remaining_life engines

for _ in {1..60}; do printf 'the mill is by the café\r\n'; done >verse.txt
expect '^characters=1440 alphabet=15 validation_loss=[01]\.' language_model verse.txt --steps 30 --batch-size 2 --sample 80 --strict --onnx verse.onnx
echo 'by the river' >other.txt
stops_early ' alphabet=17 validation_loss=[2-9]\.[0-9]+ test_loss=[2-9]' language_model verse.txt --steps 30 --batch-size 2 --sample 1 \
  --validate other.txt --test verse.txt "${no_learning[@]}"
head -c 100 verse.txt >short.txt
refuses 'short.txt: it has 94 characters' language_model short.txt
