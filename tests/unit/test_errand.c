/* SPDX-License-Identifier: BSD-3-Clause */
#include "base/errand.h"
#include "unit.h"

#include <sched.h>

static void note_cpus(void *cpus)
{
	sched_getaffinity(0, sizeof(cpu_set_t), cpus);
}

static void an_errand_keeps_to_its_makers_cpus(void **state)
{
	struct rb_errand errand;
	cpu_set_t one, used;

	(void)state;
	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	assert_int_equal(sched_setaffinity(0, sizeof(one), &one), 0);
	rb_errand_start(&errand, note_cpus, &used, false);
	assert_true(errand.has_thread);
	rb_errand_finish(&errand);
	assert_true(CPU_EQUAL(&one, &used));
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(an_errand_keeps_to_its_makers_cpus)};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
