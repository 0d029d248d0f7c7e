# SPDX-License-Identifier: GPL-2.0-only
# Builds the engines into fio. `rpmabench engines install` makes fio's Makefile include this.

RB_PACKAGES := libibverbs librdmacm blkid
ifneq ($(shell pkg-config --exists $(RB_PACKAGES) && echo yes),yes)
$(error the rpmabench engines need pkg-config, libibverbs-dev, librdmacm-dev and libblkid-dev)
endif
RB_SOURCE := $(patsubst $(SRCDIR)/%,%,$(wildcard $(addprefix $(SRCDIR)/engines/rpmabench/, \
	engines/*.c src/*/*.c)))
RB_FLAGS := -std=gnu11 -Wno-declaration-after-statement -falign-functions=64

ifeq ($(shell printf '\043include <infiniband/verbs.h>\nint x = IBV_QP_EX_WITH_FLUSH;' | \
	$(CC) $(shell pkg-config --cflags libibverbs) -fsyntax-only -x c - 2>/dev/null && echo yes),yes)
RB_FLAGS += -DRB_HAVE_IBV_FLUSH
RB_FLAGS += $(shell pkg-config --exists 'librpma >= 1.3' && echo -DRB_LIBRPMA_HAS_NATIVE_FLUSH)
endif
ifeq ($(shell pkg-config --exists libpmem && echo yes),yes)
RB_PACKAGES += libpmem
RB_FLAGS += -DRB_HAVE_LIBPMEM
endif
ifeq ($(shell pkg-config --exists 'librpma >= 1.2' && echo yes),yes)
RB_PACKAGES += librpma
RB_FLAGS += -DRB_HAVE_LIBRPMA
else
RB_SOURCE := $(filter-out %/librpma.c,$(RB_SOURCE))
endif

SOURCE += $(RB_SOURCE)
LIBS += $(shell pkg-config --libs $(RB_PACKAGES))
$(RB_SOURCE:.c=.o): override CFLAGS += $(RB_FLAGS) $(shell pkg-config --cflags $(RB_PACKAGES))
