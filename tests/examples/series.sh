#!/usr/bin/env bash
# The example that reads a table.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# A first-order lag, beside columns that must do no harm.
awk 'BEGIN { print "date;drive;level;constant;"; for (t = 0; t < 300; ++t) { u = sin(t * t); y = 0.8 * y + u; print "2020-01-01;" u ";" y ";7;" } }' >series.csv
series=(forecast series.csv --output level --input 'drive,constant' --train 0:200 --test 200:300)
small='(0\.000[0-9]+|[0-9.]+e-[0-9]+)'
expect "^one_step_rmse=$small free_run_rmse=$small ms_per_iteration=" "${series[@]}" --delays 1 --hidden 3
[[ -s forecast.html && $(head -n 1 predictions.csv) == '"row","measured_level","one_step_level","free_run_level"' ]]
refuses 'constant_channels' "${series[@]}" --strict
expect "^one_step_rmse=$small " "${series[@]}" --delays 1 --hidden 3 --strict --constant-channels ignore
refuses 'series.csv: this system knows no encoding named "runes"' "${series[@]}" --encoding runes
refuses 'its columns are date, drive, level, constant' "${series[@]}" --output height
refuses 'line 2: column "date" holds "2020-01-01"' "${series[@]}" --input date
refuses 'the series has 100 row(s), but delays of up to 150 need' "${series[@]}" --delays 150
stops_early '^one_step_rmse=(0\.[1-9]|[1-9]\.[0-9]+ )' "${series[@]}" "${no_learning[@]}"
expect '^one_step_rmse=0\.0' "${series[@]}" --delays 1 --hidden 3 --learning-rate 0.03 --iterations 40
stops_early '^one_step_rmse=' "${series[@]}" --train 0:12 --validate 100:200
refuses '--bayesian has no effect with --learning-rate' "${series[@]}" --learning-rate 0.01 --bayesian

# The same series as a logger writes it, with the flags that settle each doubt.
{ echo 'Rate;1000' && head -n 1 series.csv && echo 'day;V;m;-;' && tail -n +2 series.csv | sed '50s/;7;/;?;/' && echo 'Total;0;0;0;'; } >logger.csv
logger=(forecast logger.csv "${series[@]:2}" --delays 1 --hidden 3)
refuses 'line 53: column "constant" holds "?", which is not a number' "${logger[@]}"
logger+=(--missing '?' --header-line 2 --data-line 4 --footer-rows 1 --delimiter ';' --decimal . --row-names false)
expect "^one_step_rmse=$small " "${logger[@]}" --comments true --skip-empty-rows --short-rows --strict --constant-channels center
refuses '--test is 200:301, but the file has 300 rows' "${logger[@]}" --test 200:301
refuses '"maybe" is not a value for --row-names' "${logger[@]}" --row-names maybe
