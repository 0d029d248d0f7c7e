# SPDX-License-Identifier: BSD-3-Clause
# shellcheck shell=bash
# The files that come with a job, and those that go back.
#
#   send_logs     sends back the files that the job makes in its folder

# Job files come first on stdin: "@file NAME", its lines, and so on up to "@end".
receive_files() {
	local line name=/dev/null
	while IFS= read -r line; do
		case $line in
		@end) return 0 ;;
		'@file '*) name=${line##*[ /]} ;;
		*) printf '%s\n' "$line" >>"$name" ;;
		esac
	done
	die "the controller went away before it had sent the job files"
}

send_logs() {
	find . -maxdepth 1 -type f ! -name '*.fio' -print0 | tar -cz --null -T - | base64 -w 4000 |
		sed 's/^/@logs /' >&2
}
