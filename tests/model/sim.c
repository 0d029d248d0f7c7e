/* SPDX-License-Identifier: BSD-3-Clause */
/* The simulated transport and region, through which the real code reaches its worlds. */
#include "base/disk.h"
#include "world.h"

#include <stdlib.h>
#include <string.h>

struct sim sim;

static struct world worlds[SIM_TARGETS];
static struct rb_endpoint servers_endpoint;
static struct world *running; /* the one whose server may call */

/* A target's address is its index. */
static const char *const addresses[SIM_TARGETS] = {"0", "1", "2", "3", "4"};
static const char *const address_lists[SIM_TARGETS] = {"0", "0,1", "0,1,2", "0,1,2,3", "0,1,2,3,4"};

static unsigned short random_state[3];

void sim_seed(uint64_t seed)
{
	seed = rb_mix64(seed);
	memcpy(random_state, &seed, sizeof(random_state));
}

unsigned sim_random(unsigned limit)
{
	return (unsigned)(erand48(random_state) * limit);
}

void sim_step(void)
{
	running = &worlds[sim_random(sim.config.targets)];
	if (!running->host->is_stalled && !running->host->is_dead)
		world_step(running);
	if (sim.config.after_step)
		sim.config.after_step();
}

const char *sim_failure(void)
{
	for (unsigned i = 0; i < sim.config.targets; i++)
		if (sim.targets[i].server_failed)
			return sim.targets[i].server->responder.error.text;
	return rb_client_error(sim.client)->text;
}

void sim_inject_to_server(const uint8_t *bytes, size_t size)
{
	world_require(world_receive(&worlds->target, bytes, size), "no receive was posted");
}

void sim_inject_to_client(const uint8_t *bytes, size_t size)
{
	world_require(world_receive(&worlds->initiator, bytes, size), "no receive was posted");
}

static void region_flush(const void *address, size_t bytes)
{
	uint64_t offset = (uint64_t)((const char *)address - running->region.base);

	world_require(offset + bytes <= running->region.size_bytes,
		      "the server flushed outside its region");
	world_require(sim.config.domain == SIM_ADR,
		      "the server wrote back a cache line for nothing");
	sim.cpu_flushes++;
	world_issue(running, (struct instruction){.kind = FLUSH, .range = {offset, bytes}});
}

static void region_drain(void)
{
	world_issue(running, (struct instruction){.kind = DRAIN});
}

static void region_copy(void *to, const void *from, size_t bytes)
{
	uint64_t offset = (uint64_t)((char *)to - running->region.base);

	world_require(offset + bytes <= running->region.size_bytes,
		      "the server copied outside its region");
	world_issue_copy(running, (struct rb_range){offset, bytes}, from);
}

void sim_write_to_drive(struct rb_range range)
{
	uint64_t end = range.offset + range.bytes, size_bytes = running->region.size_bytes;

	world_require(end <= size_bytes && range.offset % sim.config.block_bytes == 0 &&
			      (end % sim.config.block_bytes == 0 || end == size_bytes),
		      "the server wrote a part of a block, or outside its region");
	world_issue(running, (struct instruction){.kind = FLUSH, .range = range});
}

void sim_sync_drive(void)
{
	region_drain();
}

static struct world *world_of(const struct rb_link *link)
{
	return &worlds[*link->endpoint->address - '0'];
}

static struct end *end_of(const struct rb_link *link)
{
	struct world *world = world_of(link);

	return link == world->target.link ? &world->target : &world->initiator;
}

/* An initiator's link whose connection has ended. Whatever is asked of it goes nowhere. */
static bool is_stale(const struct rb_link *link)
{
	return end_of(link)->link != link;
}

static int link_open(struct rb_link *link, bool is_server)
{
	if (is_server)
		world_of(link)->target.link = link;
	link->native_flush = sim.config.native_flush && link->endpoint->native_flush;
	link->max_work = sim.config.max_work ? sim.config.max_work : RING;
	link->has_fence = !sim.config.drops_fences;
	link->immediates = sim.config.immediates;
	return 0;
}

static void link_close(struct rb_link *link)
{
	if (link == world_of(link)->initiator.link)
		world_hang_up(world_of(link));
}

static void link_hang_up(struct rb_link *link)
{
	world_clear_end(end_of(link));
}

static int link_attach(struct rb_link *link, enum rb_area area, void *base, size_t bytes)
{
	if (area == RB_AREA_DATA && !is_stale(link))
		world_require(!world_uses_data(end_of(link)), "memory was detached under the NIC");
	((struct sim_link *)link)->areas[area] = (struct rb_buffers){base, bytes};
	return 0;
}

static int link_expose(struct rb_link *link, const struct rb_region *region,
		       struct rb_descriptor *descriptor)
{
	(void)link;
	descriptor->size_bytes = region->size_bytes;
	return 0;
}

static int link_listen(struct rb_link *link)
{
	(void)link;
	return 0;
}

static void set_sizes(struct rb_link *link, struct rb_queue_sizes sizes)
{
	world_require(RB_MAX(sizes.send, sizes.receive) <= link->max_work,
		      "a queue was longer than the device allows");
	end_of(link)->sizes = sizes;
}

static int link_next_request(struct rb_link *link, struct rb_queue_sizes sizes,
			     struct rb_private_data *hello)
{
	set_sizes(link, sizes);
	*hello = sim.config.old_protocol ? (struct rb_private_data){0} : world_of(link)->hello;
	return 1;
}

static int link_accept(struct rb_link *link, const struct rb_private_data *welcome)
{
	world_of(link)->welcome = *welcome;
	return 0;
}

static int link_connect(struct rb_link *link, struct rb_queue_sizes sizes,
			const struct rb_private_data *hello, struct rb_private_data *welcome)
{
	struct world *world = world_of(link);

	if (world->host->is_dead || world->host->is_stalled) {
		sim_step();
		return 0;
	}
	running = world;
	world_hang_up(world);
	world->initiator.link = link;
	world->host->was_dialled = true;
	if (world->has_had_a_client) {
		world_settle(world);
		rb_server_drop_client(world->host->server);
	}
	world->is_connected = world->has_had_a_client = true;
	set_sizes(link, sizes);
	world->hello = *hello;
	world->host->server_failed = rb_server_accept(world->host->server);
	*welcome = world->welcome;
	if (!world->host->misses_a_dial)
		return 1;
	world->host->misses_a_dial = false;
	world_hang_up(world);
	return 0;
}

static int link_use_region(struct rb_link *link, const struct rb_welcome *welcome)
{
	(void)link, (void)welcome;
	return 0;
}

/* A goodbye is only a request's head. */
static bool may_change_region(const struct rb_work *work)
{
	if (work->op == RB_OP_SEND)
		return work->bytes > RB_REQUEST_HEAD_BYTES;
	return work->op != RB_OP_READ && work->op != RB_OP_FLUSH && work->op != RB_OP_PROBE;
}

static int link_post(struct rb_link *link, const struct rb_work *work, unsigned count)
{
	struct world *world = world_of(link);
	struct end *end = end_of(link);

	link->chained_requests += count;
	link->chains++;
	((struct sim_link *)link)->owes_a_failure = sim.config.fails_work && is_stale(link);
	for (unsigned i = 0; i < count && !is_stale(link); i++) {
		uint64_t bytes = RB_MAX(work[i].bytes, work[i].op == RB_OP_FLUSH ? 8U : 0U);

		world_require(end->posted - end->retired < end->sizes.send,
			      "the send queue overflowed");
		world_require(work[i].op == RB_OP_SEND ||
				      work[i].remote + bytes <= world->region.size_bytes,
			      "work reached outside the region");
		end->work[end->posted++ % RING] = work[i];
		if (end == &world->target)
			world_issue(world, (struct instruction){.kind = DOORBELL});
		else
			end->released++;
		sim.writes += may_change_region(&work[i]) && end == &world->initiator;
	}
	return 0;
}

static int link_post_flushed_write(struct rb_link *link, uint64_t local, uint64_t remote,
				   uint64_t bytes, uint64_t flush_start, uint64_t id)
{
	struct rb_work work[] = {
		{0, local, remote, bytes, RB_OP_WRITE, 0},
		{id, 0, flush_start, remote + bytes - flush_start, RB_OP_FLUSH, 0},
	};

	return link_post(link, work, 2);
}

static int link_post_receive(struct rb_link *link, uint64_t offset, size_t bytes)
{
	struct end *end = end_of(link);

	if (is_stale(link))
		return 0;
	world_require(end->receives_posted - end->receives_used < end->sizes.receive,
		      "the receive queue overflowed");
	end->receives[end->receives_posted++ % RING] = (struct rb_range){offset, bytes};
	return 0;
}

/* Time passes while the client polls. */
static int link_poll(struct rb_link *link, struct rb_completion *completions)
{
	struct end *end = end_of(link);
	int count = 0;

	for (unsigned steps = end == &world_of(link)->initiator ? sim_random(4) : 0; steps; steps--)
		sim_step();
	if (((struct sim_link *)link)->owes_a_failure) {
		*completions = (struct rb_completion){.failure = ECONNRESET};
		return 1;
	}
	if (is_stale(link))
		return 0;
	for (; count < RB_POLL_BATCH && end->completions_polled != end->completions_made; count++) {
		unsigned at = end->completions_polled++ % RING;

		completions[count] = end->completions[at];
		if (completions[count].kind < RB_RECEIVED)
			end->retired = end->retires[at];
	}
	return count;
}

static int link_fail(struct rb_link *link, uint32_t failure)
{
	return RB_FAIL(link->error, (int)failure, "the connection has ended");
}

static int link_read_alone(struct rb_link *link, uint64_t local, uint64_t remote, uint64_t bytes)
{
	link_post(link, &(struct rb_work){RB_ALONE_ID, local, remote, bytes, RB_OP_READ, 0}, 1);
	return link_poll(link, link->alone);
}

static int link_write_alone(struct rb_link *link, uint64_t local, uint64_t remote, uint64_t bytes,
			    uint64_t flush_start)
{
	link_post_flushed_write(link, local, remote, bytes, flush_start, RB_ALONE_ID);
	return link_poll(link, link->alone);
}

static int link_wait(struct rb_link *link, int timeout_ms)
{
	const struct sim_target *host = world_of(link)->host;

	if (timeout_ms && sim.config.before_sleep)
		sim.config.before_sleep((unsigned)(host - sim.targets));
	link->closed = host->server_failed || host->is_dead || is_stale(link);
	return 0;
}

static const struct rb_transport transport = {
	.name = "simulated",
	.link_bytes = sizeof(struct sim_link),
	.never_blocks = true,
	.open = link_open,
	.close = link_close,
	.attach = link_attach,
	.expose = link_expose,
	.listen = link_listen,
	.next_request = link_next_request,
	.accept = link_accept,
	.hang_up = link_hang_up,
	.connect = link_connect,
	.use_region = link_use_region,
	.post = link_post,
	.read_alone = link_read_alone,
	.write_alone = link_write_alone,
	.post_flushed_write = link_post_flushed_write,
	.post_receive = link_post_receive,
	.poll = link_poll,
	.fail = link_fail,
	.wait = link_wait,
};

static int start_server(unsigned index, struct rb_error *error)
{
	struct rb_server_config server = {
		.endpoint = servers_endpoint,
		.region = &worlds[index].region,
		.direct_write_to_pmem = !sim.config.no_direct_write,
		.slots = sim.config.old_slots,
	};
	struct rb_disk_config disk = {.fd = -1, .block_bytes = sim.config.block_bytes};

	if (sim.config.domain == SIM_DISK && rb_disk_attach(&worlds[index].region, disk, error))
		return -1;
	server.endpoint.address = addresses[index];
	sim.targets[index].server = rb_server_new(&server, error);
	return sim.targets[index].server ? 0 : -1;
}

static void stop_server(unsigned index)
{
	rb_server_delete(sim.targets[index].server);
	sim.targets[index].server = NULL;
	rb_disk_detach(&worlds[index].region);
}

static int start_target(unsigned index, struct rb_error *error)
{
	struct world *world = memset(&worlds[index], 0, sizeof(*world));

	world->host = &sim.targets[index];
	world->region = (struct rb_region){
		.memory = RB_DEVICE_DAX,
		.base = (char *)world->addresses,
		.size_bytes = sim.config.region_bytes,
		.flush = region_flush,
		.drain = region_drain,
		.copy = region_copy,
		.eadr = sim.config.domain == SIM_EADR ? RB_EADR_DECLARED : RB_NO_EADR,
	};
	return start_server(index, error);
}

static struct rb_endpoint simulated(struct rb_endpoint endpoint)
{
	endpoint.transport = &transport;
	endpoint.port = RB_DEFAULT_PORT;
	endpoint.native_flush = true;
	if (!endpoint.address)
		endpoint.address = address_lists[sim.config.targets - 1];
	return endpoint;
}

int sim_start_targets(const struct sim_config *config, struct rb_endpoint endpoint,
		      struct rb_error *error)
{
	unsigned targets = RB_MAX(config->targets, 1);

	if (targets > SIM_TARGETS)
		return RB_FAIL(error, EINVAL, "the model has only %d targets", SIM_TARGETS);
	memset(&sim, 0, sizeof(sim));
	sim.config = *config;
	sim.config.targets = targets;
	sim.config.region_bytes = config->region_bytes ? config->region_bytes : SIM_REGION_BYTES;
	running = worlds;
	servers_endpoint = simulated(endpoint);
	for (unsigned i = 0; i < targets; i++)
		if (start_target(i, error))
			return -1;
	return 0;
}

int sim_new_client(struct rb_client_config client, struct rb_error *error)
{
	client.endpoint = simulated(client.endpoint);
	sim.client = rb_client_new(&client, error);
	return sim.client ? rb_client_attach(sim.client, sim.buffers, sizeof(sim.buffers)) : -1;
}

int sim_start(const struct sim_config *config, struct rb_client_config client,
	      struct rb_error *error)
{
	return sim_start_targets(config, client.endpoint, error) ? -1
								 : sim_new_client(client, error);
}

void sim_delete_client(void)
{
	rb_client_delete(sim.client);
	sim.client = NULL;
}

void sim_stop(void)
{
	sim_delete_client();
	for (unsigned i = 0; i < sim.config.targets; i++)
		stop_server(i);
}

void sim_disconnect(unsigned target)
{
	sim.targets[target].is_dead = true;
	world_hang_up(&worlds[target]);
}

void sim_cut_power(unsigned target)
{
	struct rb_error error;

	sim.targets[target].is_dead = true;
	stop_server(target);
	world_cut_power(&worlds[target]);
	if (start_server(target, &error))
		world_require(false, error.text);
}

void sim_erase(unsigned target)
{
	memset(sim.targets[target].durable, 0, sizeof(sim.targets[target].durable));
	sim.targets[target].has_changed = true;
}

const uint8_t *sim_durable_image(unsigned target)
{
	static uint8_t image[SIM_MAX_REGION_BYTES];

	for (size_t at = 0; at < sim.config.region_bytes; at++)
		image[at] = (uint8_t)sim.targets[target].durable[at];
	return image;
}

const uint8_t *sim_visible_image(unsigned target)
{
	static uint8_t image[SIM_MAX_REGION_BYTES];

	for (size_t at = 0; at < sim.config.region_bytes; at++)
		image[at] = (uint8_t)world_visible_tag(&worlds[target], at);
	return image;
}

void sim_fill(unsigned target, const uint8_t *image)
{
	for (size_t at = 0; at < sim.config.region_bytes; at++)
		sim.targets[target].durable[at] = image[at];
	sim.targets[target].has_changed = true;
}

bool sim_is_connected(unsigned target)
{
	return worlds[target].is_connected;
}

void sim_require_unused(const void *memory)
{
	for (unsigned i = 0; i < sim.config.targets; i++) {
		const struct end *end = &worlds[i].initiator;
		const struct sim_link *link = (const struct sim_link *)end->link;

		if (link && link->areas[RB_AREA_DATA].base == memory)
			world_require(!world_uses_data(end), "memory was freed under the NIC");
	}
}
