# SPDX-License-Identifier: BSD-3-Clause
"""Result folders with chosen values, in the form that the tools really print."""

import json

from product import rpmabench

LAT_HEADING = " #bytes #iterations t_min t_max t_typical t_avg[usec] t_stdev 99% 99.9%"
BW_HEADING = " #bytes #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]"
DEFAULTS = {"lat_mean_us": 5, "lat_p99.9_us": 9, "lat_p99.99_us": 12, "bw_gbit_s": 8, "ios": 10**7}


def fio_job(values, direction="write", **more):
    latency = {
        "mean": values["lat_mean_us"] * 1000,
        "bins": {str(3000 + n * 50): 9 for n in range(400)},
    }
    latency["percentile"] = {f"{p}000": values[f"lat_p{p}_us"] * 1000 for p in ("99.9", "99.99")}
    part = {"total_ios": values["ios"], "iops": 1e6 / values["lat_mean_us"], "lat_ns": latency}
    part |= {"bw": 1, "bw_bytes": values["bw_gbit_s"] * 1e9 / 8}
    idle = {"read": {"total_ios": 0}, "write": {"total_ios": 0}}
    return {"jobname": "client", "error": 0} | idle | {direction: part} | more


def output(params, values):
    if params["tool"].endswith("_lat"):
        row = f"4096 {values['ios']} 1 9 2 {values['lat_mean_us']} 0 3 {values['lat_p99.9_us']}"
        return f"{LAT_HEADING}\n {row}\n---\n"
    if params["tool"] == "ib_read_bw":
        return f"{BW_HEADING}\n 4096 1000 99 {values['bw_gbit_s']} 0.5\n---\n"
    return "note: text comes first\n" + json.dumps({"jobs": [fio_job(values)]}, indent=1)


def result(folder, *arguments, value=lambda point, repeat: {}, repeats=1, **about):
    suite = json.loads(rpmabench("run", *arguments, "--dry-run", "--json").stdout)["suite"]
    run = {"format": 1, "version": "0", "label": folder.name, "emulated": False, "suite": suite}
    run |= {"repeats": repeats, "start": "then", "end": "later", "command": ["rpmabench", "run"]}
    run |= {"pair": {"label": "pair", "ddio": "off"}, "hosts": {"target": {"kernel": "6.1"}}}
    folder.mkdir()
    (folder / "run.json").write_text(json.dumps(run | about))
    for point, params in suite["points"].items():
        for repeat in range(1, repeats + 1):
            here = folder / "points" / point / str(repeat)
            here.mkdir(parents=True)
            (here / "state.json").write_text('{"state": "done", "cause": ""}')
            (here / "client.out").write_text(output(params, DEFAULTS | value(point, repeat)))
    return folder
