# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The Python that plans runs and reads results. Hosts under test never need it.

# new_python NAME: prints its path if it is new enough. The path saves a shim its second search.
new_python() {
	"$1" -S -c 'import sys; sys.exit(1) if sys.version_info < (3, 11) else print(sys.executable)' \
		2>/dev/null
}

# Prints the path of a Python 3.11 or later.
find_python() {
	local name
	if [[ -n ${RPMABENCH_PYTHON:-} ]]; then
		new_python "$RPMABENCH_PYTHON" ||
			refuse "RPMABENCH_PYTHON names $RPMABENCH_PYTHON, which is not Python 3.11 or later"
		return
	fi
	for name in python3 python3.{15..11} python; do
		if new_python "$name"; then return; fi
	done
	die "this needs Python 3.11 or later; install python3.11 (on Debian and Ubuntu also python3.11-venv), or name one in RPMABENCH_PYTHON"
}

# python_with REQUIREMENTS...: prints a Python that has them, from a cached virtual environment.
python_with() {
	local python
	python=$(find_python) || exit
	PYTHONPATH=${BASH_SOURCE[0]%/*}/../python "$python" -P -m rpmabench.util.packages "$@"
}

# exec_python COMMAND ARGUMENT...: becomes that module of rpmabench.cli.
exec_python() {
	local python
	python=$(find_python) || exit
	exec "$python" -X utf8 "$RPMABENCH_HOME/tools/python" "$@"
}
