"""A model of PyTorch's caching allocator, which writes snapshots and knows the true figures."""

import copy
import random

MIB = 1 << 20
EPOCH_US = 1_776_479_641_085_368


def frames(*calls):
    """From (function, file, line), innermost first."""
    return [{"name": name, "filename": file, "line": line} for name, file, line in calls]


def at_line(line):
    return frames(("main", "/work/train.py", line))


def round_up(size, unit):
    return -(-size // unit) * unit


class Allocator:
    def __init__(self, expandable=False, device=0):
        self.expandable = expandable
        self.device = device
        self.segments = []
        self.history = []
        self.annotations = []
        self.totals = []  # allocated and reserved bytes, after each entry
        self.time_us = EPOCH_US
        self.next_address = 0x7F00_0000_0000
        self.bases = {}  # of the expandable segments

    def blocks(self):
        return [(segment, block) for segment in self.segments for block in segment["blocks"]]

    def record(self, action, **fields):
        self.time_us += 10
        self.history.append({"action": action, "time_us": self.time_us, "stream": 0, **fields})
        used = sum(block["size"] for _, block in self.blocks() if block["state"] != "inactive")
        self.totals.append((used, sum(segment["total_size"] for segment in self.segments)))

    def annotate(self, stage, name):
        self.time_us += 10
        self.annotations.append(
            {"stage": stage, "name": name, "device": self.device, "time_us": self.time_us}
        )

    def step(self):
        self.annotate("START", "Optimizer.step#SGD.step")
        self.annotate("END", "Optimizer.step#SGD.step")

    def add_segment(self, address, size, pool, stream):
        self.segments.append(
            {
                "device": self.device,
                "address": address,
                "total_size": size,
                "stream": stream,
                "segment_type": pool,
                "segment_pool_id": (0, 0),
                "is_expandable": self.expandable,
                "blocks": [{"address": address, "size": size, "state": "inactive"}],
            }
        )
        self.tidy()

    def tidy(self):
        """Joins the runs of pages that touch, and the free blocks that do."""
        segments = []
        for segment in sorted(self.segments, key=lambda segment: segment["address"]):
            last = segments[-1] if segments and self.expandable else None
            if last and last["address"] + last["total_size"] == segment["address"]:
                last["total_size"] += segment["total_size"]
                last["blocks"] += segment["blocks"]
            elif segment["total_size"]:
                segments.append(segment)
        for segment in segments:
            blocks = []
            for block in segment["blocks"]:
                if blocks and blocks[-1]["state"] == block["state"] == "inactive":
                    blocks[-1]["size"] += block["size"]
                elif block["size"]:
                    blocks.append(block)
            segment["blocks"] = blocks
        self.segments = segments

    def grow(self, size, pool, stream):
        if not self.expandable:
            size = 2 * MIB if pool == "small" else 20 * MIB if size < 10 * MIB else size
            address, size = self.next_address, round_up(size, 2 * MIB)
            self.next_address += size
        else:
            address = self.bases.setdefault((pool, stream), (len(self.bases) + 1) << 40)
            size = 2 * MIB if pool == "small" else 20 * MIB
            for segment in self.segments:
                if segment["address"] == address:
                    address += segment["total_size"]
        self.add_segment(address, size, pool, stream)
        action = "segment_map" if self.expandable else "segment_alloc"
        self.record(action, addr=address, size=size, stream=stream)

    def alloc(self, request, stack=(), stream=0):
        size = round_up(request, 512)
        pool = "small" if size <= MIB else "large"
        while not (
            fits := [
                (segment, block)
                for segment, block in self.blocks()
                if (segment["segment_type"], segment["stream"]) == (pool, stream)
                and block["state"] == "inactive"
                and block["size"] >= size
            ]
        ):
            self.grow(size, pool, stream)
        segment, block = min(fits, key=lambda fit: fit[1]["size"])
        rest = block["size"] - size
        if rest >= 512 if pool == "small" or self.expandable else rest > MIB:
            after = {"address": block["address"] + size, "size": rest, "state": "inactive"}
            segment["blocks"].insert(segment["blocks"].index(block) + 1, after)
            block["size"] = size
        block.update(state="active_allocated", requested_size=request, frames=list(stack))
        self.record("alloc", addr=block["address"], size=request, stream=stream, frames=list(stack))
        return block["address"]

    def free(self, address, completes=True):
        block = next(block for _, block in self.blocks() if block["address"] == address)
        fields = {"addr": address, "size": block["requested_size"]}
        if block["state"] == "active_allocated":
            block["state"] = "active_pending_free"
            self.record("free_requested", **fields)
        if completes:
            block.update(state="inactive", frames=[])
            self.tidy()
            self.record("free_completed", **fields)

    def empty_cache(self):
        free = [dict(block) for _, block in self.blocks() if block["state"] == "inactive"]
        for block in free:
            segment = next(segment for segment, one in self.blocks() if one == block)
            if self.expandable:
                self.unmap(segment, block)
            elif len(segment["blocks"]) == 1:
                self.segments.remove(segment)
                fields = {"addr": block["address"], "size": block["size"]}
                self.record("segment_free", stream=segment["stream"], **fields)

    def unmap(self, segment, block):
        page = 2 * MIB if segment["segment_type"] == "small" else 20 * MIB
        base = self.bases[segment["segment_type"], segment["stream"]]
        block_end = block["address"] + block["size"]
        start = base + round_up(block["address"] - base, page)
        end = base + (block_end - base) // page * page
        if start >= end:
            return
        index = segment["blocks"].index(block)
        tail = {"address": end, "size": block_end - end, "state": "inactive"}
        size = segment["address"] + segment["total_size"] - end
        blocks = [tail, *segment["blocks"][index + 1 :]]
        self.segments.append({**segment, "address": end, "total_size": size, "blocks": blocks})
        segment["blocks"][index:] = [{**block, "size": start - block["address"]}]
        segment["total_size"] = start - segment["address"]
        self.tidy()
        self.record("segment_unmap", addr=start, size=end - start, stream=segment["stream"])

    def fail(self, request, stack=(), device_free=0):
        self.record("oom", size=request, device_free=device_free, frames=list(stack))

    def snapshot(self, first_entry=0):
        return copy.deepcopy(
            {
                "segments": self.segments,
                "device_traces": [[]] * self.device + [self.history[first_entry:]],
                "external_annotations": self.annotations,
            }
        )


def churn(expandable, seed):
    chance = random.Random(seed)
    allocator = Allocator(expandable)
    live, waiting = [], []
    for _ in range(600):
        roll = chance.random()
        if roll < 0.5 or not live:
            size = chance.randint(1, chance.choice([MIB, MIB, 9 * MIB, 70 * MIB]))
            live.append(allocator.alloc(size, at_line(size % 7 + 1), chance.choice([0, 0, 0xAB00])))
        elif roll < 0.9:
            allocator.free(live.pop(chance.randrange(len(live))))
        elif roll < 0.93:
            waiting.append(live.pop())
            allocator.free(waiting[-1], completes=False)
        elif roll < 0.95 and waiting:
            allocator.free(waiting.pop(0))
        else:
            allocator.empty_cache()
    return allocator
