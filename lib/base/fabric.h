/* The kinds of network that carry RDMA. */
#pragma once

enum pnr_fabric {
	PNR_ROCE,
	PNR_INFINIBAND,
	PNR_IWARP,
};
