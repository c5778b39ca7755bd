#!/usr/bin/env bash
# The examples on IDX files, and the flags that all the examples share.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# Twenty dark images of class 0 and twenty bright ones of class 1, as IDX files.
mkdir data
for part in train t10k; do
  { printf '\0\0\10\3\0\0\0\50\0\0\0\34\0\0\0\34' && head -c 15680 /dev/zero && head -c 15680 /dev/zero | tr '\0' 'z'; } |
    gzip >"data/$part-images-idx3-ubyte.gz"
  { printf '\0\0\10\1\0\0\0\50' && head -c 20 /dev/zero && head -c 20 /dev/zero | tr '\0' '\1'; } >"data/$part-labels-idx1-ubyte"
done

expect '^test_loss=[0-9.e-]+ test_accuracy=1$' fashion_mnist --data data --epochs=40 --batch-size 40 --out 'a model'
[[ -s 'a model' ]]
expect '^reconstruction_rmse=0\.0[0-9]* labels=30 test_accuracy=1$' autoencoder --data data --epochs 30 --batch-size 20 --labels 30
expect '^rmse=0\.00[0-9]+$' own_parts
"$built/fashion_mnist" --help | grep -e '--report FILE'
refuses 'train-images-idx3-ubyte.gz: cannot open it' fashion_mnist --data nowhere
refuses '"three" is not a value for --epochs' fashion_mnist --epochs three
refuses '--epochs needs a value' fashion_mnist --epochs
refuses 'the number of epochs is 0' fashion_mnist --data data --epochs 0

# The same images with their classes swapped. Each step makes that validation worse, and the best model is the first.
cp data/train-images-idx3-ubyte.gz data/swapped-images-idx3-ubyte.gz
{ printf '\0\0\10\1\0\0\0\50' && head -c 20 /dev/zero | tr '\0' '\1' && head -c 20 /dev/zero; } >data/swapped-labels-idx1-ubyte
swapped=(fashion_mnist --data data --epochs 40 --batch-size 10 --validate data/swapped --test data/swapped)
stops_early ' test_accuracy=0' "${swapped[@]}"
best=$(sed -n 's/.*whose validation loss was //p' messages)
stops_early "^test_loss=${best%?}" "${swapped[@]}"
expect '^test_loss=2\.[0-9]+ ' fashion_mnist --data data --epochs 5 "${no_learning[@]}"
stops_early '^reconstruction_rmse=0\.[1-9]' autoencoder --data data --epochs 9 --labels 4 "${no_learning[@]}"
stops_early '^loss=2\.' distributed --data data --steps 40 --batch-size 4 --validate data/swapped "${no_learning[@]}"
printf '0,0,50\n' >heights.csv
stops_early '^rmse=(49|50)(\.|$)' own_parts --validate heights.csv "${no_learning[@]}"
for label in 0 1; do printf '0,%.0s' {1..64} && echo "$label"; done >blank.csv
stops_early '^(\w+=0\.50* ?){4}$' custom_datastore --replicas 2 --validate blank.csv "${no_learning[@]}"
refuses 'a row needs 2 inputs and then a target' own_parts --test blank.csv
echo inf,0,1 >>heights.csv
refuses 'row 2 holds a number that is not finite' own_parts --test heights.csv
refuses '--learning-rate must be a positive number' own_parts --learning-rate 0
refuses '--patience must be 1 or more' own_parts --patience 0

# A run that is extended, and one that must not take its place.
resumed=(fashion_mnist --data data --batch-size 20 --checkpoint run --checkpoint-steps 1 --report run.html --onnx run.onnx)
expect test_accuracy= "${resumed[@]}" --epochs 1
"$built/${resumed[0]}" "${resumed[@]:1}" --epochs 2 2>&1 | grep 'resuming from run/step-2.checkpoint'
[[ -s run.html && -s run.onnx ]]
refuses 'the seed was "1" there' "${resumed[@]}" --seed 2

expect 'test_accuracy=1$' fashion_mnist --data data --epochs 40 --batch-size 40 --replicas 3
expect '^loss=[0-9.e-]+ test_accuracy=1$' distributed --data data --ranks 3 --steps 30 --batch-size 20
expect '^(\w+_[14]=(1|0\.9)[0-9.]* ?){4}$' custom_datastore

expect '^usable_devices=1$' doctor
refuses 'cannot use the device "gpu": this program was built without CUDA' fashion_mnist --data data --device gpu
"$built/fashion_mnist" --data data --device auto 2>&1 | grep 'chosen: asked for auto; no GPU, as this program was built'
refuses 'unknown argument "--speed"' own_parts --speed 11
refuses 'unknown argument' own_parts -epochs 3
refuses 'its folder does not exist' own_parts --out nowhere/model
