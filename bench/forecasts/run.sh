#!/bin/sh
# Backtests the default model four weeks ahead, and scores it beside the baselines of peers/score_forecasts.py.
#
#     HMMC_SHARED=DIR bench/forecasts/run.sh HMMC CASE [BACKTEST FLAG ...]
#
# The model search was tuned on the cases flusight, flusight-2024 and france-1989. The others are held out.
set -eu
hmmc=$1 case_name=$2
shift 2
case $case_name in
france) data=france_ili flags='--from 2014-08-31 --to 2019-11-10' ;;
france-2009) data=france_ili flags='--from 2009-08-30 --to 2014-08-24' ;;
france-2004) data=france_ili flags='--from 2004-08-29 --to 2009-08-23' ;;
france-1989) data=france_ili flags='--from 1989-09-03 --to 1990-08-26' ;;
flusight) data=flusight_admissions flags='--by location --from 2025-11-15 --to 2026-04-25' ;;
flusight-2024) data=flusight_admissions flags='--by location --from 2024-11-23 --to 2025-04-26' ;;
*) echo "unknown case $case_name" >&2 && exit 2 ;;
esac
data=$HMMC_SHARED/data/$data.csv forecasts=$(mktemp)
trap 'rm -f "$forecasts"' EXIT
# shellcheck disable=SC2086 # flags holds several arguments
"$hmmc" backtest "$data" $flags --horizon 4 --seed 1 --quiet --forecasts "$forecasts" "$@" || [ $? = 3 ]
python3 "$HMMC_SHARED/peers/score_forecasts.py" "$data" "$forecasts"
