/* SPDX-License-Identifier: GPL-2.0-only */
/* seconds.c is also loaded into what is no fio, such as a job's exec_prerun, which lacks these. */
#pragma weak fio_options
#pragma weak fio_version_string
#pragma weak segments
#pragma weak thread_number
