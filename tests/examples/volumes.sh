#!/usr/bin/env bash
# The example that segments volumes.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# Bright boxes in volumes of several sizes. The last case has thicker slices, and fewer than a patch.
cat >nifti.py <<'END'
import gzip, itertools, pathlib, struct
def write(file, size, spacing, value):
    header = bytearray(352)
    struct.pack_into("<i", header, 0, 348)
    struct.pack_into("<8h", header, 40, 3, *size, 1, 1, 1, 1)
    struct.pack_into("<2h", header, 70, 2, 8)
    struct.pack_into("<9f", header, 76, 1, *spacing, 1, 1, 1, 1, 352)
    struct.pack_into("<h", header, 254, 1)
    struct.pack_into("<12f", header, 280, -spacing[0], 0, 0, 9, 0, spacing[1], 0, -4, 0, 0, spacing[2], 2.5)
    header[344:348] = b"n+1\0"
    pathlib.Path(file).parent.mkdir(exist_ok=True)
    places = itertools.product(*map(range, reversed(size)))
    pathlib.Path(file).write_bytes(gzip.compress(header + bytes(value(i, j, k) for k, j, i in places)))
def read(file):
    data = gzip.decompress(pathlib.Path(file).read_bytes())
    return data[42:48] + data[280:328], data[352:]
END
python3 - <<'END'
from nifti import write
for n in range(6):
    size, spacing = ((11 + n % 2, 12, 8), (1, 1, 1)) if n < 5 else ((21, 9, 3), (1, 1, 2))
    inside = lambda i, j, k: 2 + n % 3 <= i < size[0] - 3 and 3 <= j < 8
    write(f"images/case{n}.nii.gz", size, spacing, lambda i, j, k: 90 * inside(i, j, k) + (7 * i + 3 * j + k) % 11)
    write(f"labels/case{n}.nii.gz", size, spacing, lambda i, j, k: 7 * inside(i, j, k))
    write(f"stretched/case{n}.nii.gz", size, (1, 3, 1), lambda i, j, k: 0)
    write(f"mirrored/case{n}.nii.gz", size, (1, -1, 1), lambda i, j, k: 0)
    for channel in (0, 1):
        write(f"two/case{n}_000{channel}.nii.gz", size, spacing, lambda i, j, k: channel * inside(i, j, k) + i % 2)
END

classes=(--classes "air=0,box=7")
expect '^cases=2 mean_dice=(1|0\.9[0-9]*)$' segment_volumes images labels "${classes[@]}" --test-last 2 --steps 60 --warp 5 --flip y \
  --strict --out box.safetensors --onnx box.onnx --report page.html
[[ -s box.onnx && -s page.html && -s overlays/case5.nii.gz.png ]]
expect '^masks=6$' segment_volumes predict images --weights box.safetensors --strict
python3 - <<'END'
from nifti import read
for n in range(6):
    (geometry, got), (own, wanted) = (read(f"{folder}/case{n}.nii.gz") for folder in ("predicted", "labels"))
    assert geometry == own and sum(a == b for a, b in zip(got, wanted, strict=True)) > 0.97 * len(got), n
END

expect '^cases=1 ' segment_volumes two labels "${classes[@]}" --steps 2 --window 0,2 --patch 8,8,8 --out two.safetensors
expect '^masks=6$' segment_volumes predict two --weights two.safetensors --to from_two
[[ -s from_two/case3.nii.gz ]]

stops_early '^cases=6 mean_dice=0(\.[0-7]|$)' segment_volumes images labels "${classes[@]}" --steps 20 --patch 8,8,8 "${no_learning[@]}" \
  --test images --test-masks labels
cp -r images mixed && truncate -s 200 mixed/case2.nii.gz
expect '^masks=5 skipped=1$' segment_volumes predict mixed --weights box.safetensors --skip-bad --predictions voxels.csv
awk -F , '$1 == "\"mixed/case0.nii.gz\"" && $2 + $3 == 11 * 12 * 8 { found = 1 } END { exit !found }' voxels.csv
refuses 'mixed/case2.nii.gz' segment_volumes mixed labels "${classes[@]}"
expect '^cases=1 ' segment_volumes mixed labels "${classes[@]}" --steps 1 --skip-bad

refuses 'images/case0.nii.gz: its spacing is 1 x 1 x 1, but that of stretched/case0.nii.gz' segment_volumes images stretched "${classes[@]}"
refuses 'holds 7' segment_volumes images labels --classes air=0,box=1
refuses '--patch takes 3 numbers' segment_volumes images labels "${classes[@]}" --patch 8,8
refuses 'its axes point LPS, but the model was trained on LAS' segment_volumes predict mirrored --weights box.safetensors --strict
refuses 'it holds the images' segment_volumes predict images --weights box.safetensors --to images
refuses 'its model was trained with --window "0,2"' segment_volumes predict two --weights two.safetensors --window 0,9
refuses 'images/case0.nii.gz: it has 1 channel' segment_volumes predict images --weights two.safetensors
