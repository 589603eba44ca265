#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-2-Clause
"""Faults on the data path.

A busy machine only makes things later. So each lower bound on a time is exact, and each upper bound
is many seconds above the right time and as far below the wrong one.
"""

import sys

from runs import (COMPARE_SWAP, FETCH_ADD, IB, RC, READ, REM_ACCESS_ERR, RETRY_EXC_ERR,
                  RNR_RETRY_EXC_ERR, ROCE, SEND, UC, UD, WRITE, WRITE_WITH_IMM, main, same, send,
                  timeout_ms)

OPERATIONS = {SEND: 70000, WRITE: 70000, WRITE_WITH_IMM: 3000, READ: 70000, FETCH_ADD: 8,
              COMPARE_SWAP: 8}


def succeeded(result, count, opcode=SEND):
    same((result.completed, result.status), (count, 0))
    same(result.arrived, [] if opcode in (READ, FETCH_ADD, COMPARE_SWAP) else list(range(count)))


def each_request_takes_a_round_trip(bench):
    for sleeps, (opcode, size) in enumerate(OPERATIONS.items()):
        result = send(bench, "link latency 5ms", opcode=opcode, size=size, count=4,
                      sleeps=sleeps % 2, device=sleeps // 3)
        succeeded(result, 4, opcode)
        assert result.ms >= 40, result


def a_whole_queue_is_in_flight_at_once(bench):
    # If only a channel's 256 KiB were in flight, this would take 25 s.
    for opcode, count, size in (WRITE, 512, 65536), (READ, 16, 2 << 20):
        result = send(bench, "link latency 200ms", opcode=opcode, count=count, depth=count,
                      size=size, timeout=18, sleeps=1)
        succeeded(result, count, opcode)
        assert 400 <= result.ms < 10000, result.ms


def jitter_keeps_the_order(bench):
    for kind in RC, UC, UD:
        result = send(bench, "link jitter 2ms", type=kind, count=500, depth=16, linger_ms=5)
        succeeded(result, 500)
    assert send(bench, "link jitter 4ms", count=30, sleeps=1).ms > 60


def bandwidth_limits_both_directions(bench):
    for opcode in WRITE, READ:
        result = send(bench, "link bandwidth 100mbit", opcode=opcode, count=20, depth=8,
                      size=62500, sleeps=1)
        succeeded(result, 20, opcode)
        assert result.ms >= 100, result


def bandwidth_holds_a_datagram_sender_back(bench):
    result = send(bench, "link bandwidth 10mbit", type=UD, count=125, size=1000, linger_ms=10)
    succeeded(result, 125)
    assert result.ms >= 95, result


def processes_share_the_bandwidth(bench):
    both = 'start=$(date +%s%N); "$@" & "$@"; wait; echo $(($(date +%s%N) - start))'
    output, _ = bench.run(bench.sim, "--fault", "link bandwidth 40mbit", "sh", "-c", both, "sh",
                          bench.probe, "count=16", "depth=16", "size=62500", "sleeps=1")
    assert int(output.split()[-1]) >= 400e6, output


def a_message_outlives_its_sender(bench):
    for kind in RC, UC, UD:
        early, late = (send(bench, f"link latency {latency}", type=kind, count=400, depth=400,
                            abandons=1, linger_ms=linger, timeout=0)
                       for latency, linger in (("50s", 0), ("50ms", 60)))
        same((early.arrived, late.arrived), ([], list(range(400))))


def a_reliable_qp_recovers_from_loss(bench):
    for device, (opcode, size) in enumerate(OPERATIONS.items()):
        for depth in 1, 8:
            succeeded(send(bench, "link loss 5% latency 20us", opcode=opcode, size=size, count=40,
                           depth=depth, timeout=6, device=device % 2), 40, opcode)


def a_gap_is_mended_without_a_time_out(bench):
    # About 20 of the 4,096 packets are lost, and a time-out would last for ever.
    succeeded(send(bench, "link loss 0.5%", size=4 << 20, timeout=0, sleeps=1), 1)


def retry_cnt_and_timeout_decide_when_a_qp_gives_up(bench):
    for fault in "link loss 100%", "partition host0":
        for retry_cnt in 0, 3:
            result = send(bench, fault, count=3, depth=3, timeout=12, retry_cnt=retry_cnt,
                          sleeps=1)
            same((result.completed, result.status, result.flushed, result.arrived),
                 (0, RETRY_EXC_ERR, 2, []))
            assert result.ms >= (retry_cnt + 1) * timeout_ms(12), result


def a_request_can_fail_although_it_was_carried_out(bench):
    results = [send(bench, "link loss 30%", seed=seed, count=50, timeout=4, retry_cnt=0)
               for seed in range(12)]
    same({result.status for result in results}, {RETRY_EXC_ERR})
    same({len(result.arrived) - result.completed for result in results}, {0, 1})


def a_round_trip_beyond_all_retries_fails(bench):
    # Each try lasts 4.2 ms.
    succeeded(send(bench, "link latency 10ms", timeout=10, retry_cnt=4, sleeps=1), 1)
    result = send(bench, "link latency 10ms", timeout=10, retry_cnt=3, sleeps=1)
    same((result.status, result.arrived), (RETRY_EXC_ERR, [0]))
    assert result.ms >= 4 * timeout_ms(10), result


def errors_cross_a_slow_link(bench):
    result = send(bench, "link latency 5ms", count=4, depth=4, receives=2, rnr_retry=2, sleeps=1)
    same((result.completed, result.status, result.arrived), (2, RNR_RETRY_EXC_ERR, [0, 1]))
    assert result.ms >= 30, result
    result = send(bench, "link latency 5ms", opcode=WRITE, rkey_error=1, sleeps=1)
    same(result.status, REM_ACCESS_ERR)
    assert result.ms >= 10, result


def a_healed_partition_loses_nothing(bench):
    result = send(bench, "partition host0", count=20, depth=8, timeout=17, sleeps=1,
                  then="rdma-sim --control heal")
    succeeded(result, 20)
    assert result.ms >= timeout_ms(17), result


def one_bad_pair_holds_up_no_other(bench):
    slow, cut, fast = send(bench, "link host0 host1 latency 1s; partition host2", "--hosts", "3",
                           hosts=["host1", "host2", "host3"], count=64, depth=64, size=65536,
                           timeout=19, retry_cnt=0, sleeps=1)
    succeeded(slow, 64)
    succeeded(fast, 64)
    same((cut.status, cut.arrived), (RETRY_EXC_ERR, []))
    assert fast.ms < slow.ms and fast.ms < cut.ms and slow.ms >= 2000, (fast.ms, slow.ms, cut.ms)


def a_crashed_host_answers_nothing(bench):
    # The crash comes while the requests wait for a receive.
    crashed, = send(bench, "link latency 1ms", "--hosts", "1", device=ROCE, hosts=["host1"],
                    count=3, depth=3, receives=0, timeout=12, retry_cnt=2, sleeps=1,
                    then="rdma-sim --control crash host1")
    same((crashed.completed, crashed.status, crashed.flushed), (0, RETRY_EXC_ERR, 2))
    assert crashed.ms >= 3 * timeout_ms(12), crashed


def unreliable_qps_lose_messages_silently(bench):
    for kind, size, share in (UD, 1000, 0.9), (UC, 1000, 0.9), (UC, 4000, 0.9**4):
        result = send(bench, "link loss 10%", type=kind, count=2000, size=size)
        same((result.completed, result.status), (2000, 0))
        same(result.arrived, sorted(set(result.arrived)))
        assert abs(len(result.arrived) / 2000 - share) < 0.04, len(result.arrived)
        result = send(bench, "partition host0", type=kind, count=5)
        same((result.completed, result.status, result.arrived), (5, 0, []))


def each_copy_of_a_multicast_takes_its_own_link(bench):
    cut, lossy, slow, plain = send(
        bench, "partition host1; link host2 loss 50%; link host0 host3 latency 50s", "--hosts", "4",
        hosts=[f"host{number}" for number in (1, 2, 3, 4)], type=UD, multicast=1, count=100)
    same((cut.arrived, slow.arrived, plain.arrived), ([], [], list(range(100))))
    assert 30 < len(lossy.arrived) < 70, lossy


def the_seed_repeats_the_losses(bench):
    first, again, other = (send(bench, "link loss 20%", seed=seed, type=UD, count=200).arrived
                           for seed in (5, 5, 6))
    assert first == again != other
    first, again = (send(bench, "link loss 10% jitter 50us", count=2000, size=5000, timeout=4,
                         retry_cnt=1) for _ in range(2))
    same((first.status, first.completed), (RETRY_EXC_ERR, again.completed))


def the_nth_work_request_fails(bench):
    for kind, device in (RC, IB), (UC, ROCE), (UD, IB):
        result = send(bench, "fail work IBV_WC_REM_ACCESS_ERR 4", type=kind, device=device,
                      count=6, depth=6)
        same((result.completed, result.status, result.flushed, result.arrived),
             (3, REM_ACCESS_ERR, 2, [0, 1, 2]))


def a_retried_request_counts_once(bench):
    result = send(bench, "link loss 20%; fail work general_err 30", count=40, size=3000, timeout=4)
    same((result.completed, result.status), (29, 21))
    succeeded(send(bench, "fail work FATAL_ERR all; clear", count=3), 3)


def the_status_shows_the_faults_as_commands(bench):
    def shown(faults):
        output, _ = bench.run(bench.sim, "--fault", faults, "rdma-sim", "--control", "status")
        return [line for line in output.splitlines() if line.startswith("fault ")]

    same(shown("link latency 0.05ms loss 0.5%; link bandwidth 2500Mbit; fail work fatal_err 7"),
         ["fault fail work FATAL_ERR 7", "fault link latency 50us bandwidth 2.5gbit loss 0.5%"])
    same(shown("link jitter 1s latency 3ns; link latency 0"), ["fault link jitter 1s"])
    same(shown("link loss 1%; partition host0; link reset; heal"), [])


def mistakes_are_refused(bench):
    for command, complaint in {
        "link": "expected latency, jitter, bandwidth, loss or reset",
        "link latency 20": "expected a time such as",
        "link latency 61s": "up to 60s",
        "link latency -1ms": "expected a time",
        "link latency 1e3us": "expected a time",
        "link jitter 1.2.3ms": "expected a time",
        "link bandwidth 1kbit": "expected a rate",
        "link loss 101%": "up to 100%",
        "link loss 1% speed 1": "not 'speed'",
        "link reset now": "the command's end",
        "partition": "expected a host",
        "partition host99": "not 'host99'",
        "fail work": "expected an error status",
        "fail work SUCCESS": "not 'SUCCESS'",
    }.items():
        bench.refused(complaint, "--fault", command, "true")


CHECKS = [
    each_request_takes_a_round_trip,
    a_whole_queue_is_in_flight_at_once,
    jitter_keeps_the_order,
    bandwidth_limits_both_directions,
    bandwidth_holds_a_datagram_sender_back,
    processes_share_the_bandwidth,
    a_message_outlives_its_sender,
    a_reliable_qp_recovers_from_loss,
    a_gap_is_mended_without_a_time_out,
    retry_cnt_and_timeout_decide_when_a_qp_gives_up,
    a_request_can_fail_although_it_was_carried_out,
    a_round_trip_beyond_all_retries_fails,
    errors_cross_a_slow_link,
    a_healed_partition_loses_nothing,
    one_bad_pair_holds_up_no_other,
    a_crashed_host_answers_nothing,
    unreliable_qps_lose_messages_silently,
    each_copy_of_a_multicast_takes_its_own_link,
    the_seed_repeats_the_losses,
    the_nth_work_request_fails,
    a_retried_request_counts_once,
    the_status_shows_the_faults_as_commands,
    mistakes_are_refused,
]

if __name__ == "__main__":
    sys.exit(main(CHECKS))
