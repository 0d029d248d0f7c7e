/* SPDX-License-Identifier: BSD-3-Clause */
/* What a model's command line fixes, and what it draws. */
#include "sim.h"

#include <string.h>

#define MOST_DRAWS 400
#define DRAWS_FOR_A_METHOD 20

static char **given;

void sim_take_words(char **words)
{
	given = words;
}

unsigned sim_choose(const char *const *choices, unsigned count)
{
	for (char **word = given; word && *word; word++)
		for (unsigned i = 0; i < count; i++)
			if (strcmp(*word, choices[i]) == 0)
				return i;
	return sim_random(count);
}

/* Only for drawing. test_kinds_of_target.py finds out which are correct by running them all. */
static bool should_be_correct(enum rb_method method, const struct sim_config *hosts)
{
	if (rb_method_of(method)->takes_requests)
		return true;
	return hosts->domain != SIM_DISK && !hosts->is_out_of_order &&
	       (hosts->domain == SIM_EADR || !hosts->ddio);
}

#define WORD_OF(name, word, ...) #word,
#define NUMBER_OF(name, ...) RB_##name,

enum rb_method sim_choose_method(struct sim_config *hosts)
{
	static const char *const words[] = {RB_METHODS(WORD_OF)};
	static const enum rb_method methods[] = {RB_METHODS(NUMBER_OF)};
	static const char *const domains[] = {
		[SIM_ADR] = "adr", [SIM_EADR] = "eadr", [SIM_DISK] = "disk"};
	static const char *const ddio[] = {"no-ddio", "ddio"};
	static const char *const orders[] = {"in-order", "out-of-order"};
	enum rb_method method = *methods;

	for (unsigned draws = 0; draws < MOST_DRAWS; draws++) {
		if (draws % DRAWS_FOR_A_METHOD == 0)
			method = methods[SIM_CHOOSE(words)];
		hosts->domain = SIM_CHOOSE(domains);
		hosts->ddio = SIM_CHOOSE(ddio);
		hosts->is_out_of_order = SIM_CHOOSE(orders);
		if (should_be_correct(method, hosts))
			break;
	}
	hosts->block_bytes = 64U << sim_random(4);
	return method;
}
