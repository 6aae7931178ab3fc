"""The tests of a crawl in one process, run again on every other transport."""

from importlib import import_module

import pytest

from tests.support.fleet import Fleet
from tests.support.project import Project

CONTRACT = {
    "frontier.test_order": [
        "the_order_is_exact_across_hosts_with_a_delay",
        "max_depth_is_the_shortest_distance_whatever_the_timing",
        "a_shorter_way_found_late_opens_up_deeper_pages",
        "the_budget_is_never_overshot_and_hops_and_retries_are_free",
    ],
    "frontier.test_phases": [
        "a_phase_waits_for_every_mission_of_the_one_before",
        "the_barrier_holds_across_a_kill",
    ],
    "frontier.test_politeness": [
        "the_delay_holds_for_robots_txt_and_for_hops",
        "crawl_delay_is_obeyed",
        "retry_after_pauses_the_whole_host_and_loses_no_page",
        "robots_txt_is_obeyed_on_path_and_query",
    ],
    "engine.test_login": [
        "a_page_that_never_opens_costs_one_fresh_login",
        "a_form_login_that_expires_into_the_login_page",
    ],
    "engine.test_passes": [
        "rows_are_replaced_and_leave_only_on_evidence",
        "a_304_reads_the_archived_page_again_with_its_links",
        "replay_applies_new_rules_offline",
    ],
    "fetch.test_redirects": ["every_hop_is_checked", "meta_refresh"],
    "fetch.test_requests": [
        "four_methods_and_three_kinds_of_body",
        "cookies_go_back_exactly_also_in_a_later_run",
    ],
    "fetch.test_safety": ["links_and_redirects_cannot_reach_an_unnamed_private_host"],
    "fetch.test_downloads": ["files_get_safe_names_and_are_stored_once_per_content"],
    "job.test_starts": [
        "the_page_can_use_its_for_values_and_blank_lines_are_counted",
        "a_list_of_urls_names_their_hosts",
        "sitemaps_of_every_shape_give_the_same_urls_and_an_end",
    ],
    "rules.pagination.test_paginator": [
        "cursors_go_through_empty_pages_and_end_at_a_repeat",
        "a_chain_broken_by_a_failure_goes_on_after_retry",
        "a_search_form_on_a_gbk_page_then_postbacks",
    ],
    "cli.test_commands": ["status_why_and_retry"],
}
for module, names in CONTRACT.items():
    for name in names:
        globals()[f"test_{name}"] = getattr(import_module(f"tests.{module}"), f"test_{name}")

pytestmark = pytest.mark.usefixtures("quick_retries")
ROLES = {"redis": ("both", "both"), "split": ("fetch", "parse")}


@pytest.fixture(
    scope="module",
    params=[pytest.param(t, marks=pytest.mark.xdist_group(t)) for t in ("forks", *ROLES)],
)
def run_options(request, has_redis, tmp_path_factory):
    if request.param == "forks":
        yield {"workers": 2}
        return
    with Fleet(tmp_path_factory.mktemp("fleet")) as fleet:
        for role in ROLES[request.param]:
            fleet.worker("--role", role)
        yield {"redis": fleet.url}


@pytest.fixture
def project(tmp_path, run_options, monkeypatch):
    # Only the owner logs in, so the workers go without it.
    monkeypatch.setenv("PASSWORD", import_module("tests.engine.test_login").PASSWORD)
    return Project(tmp_path, **run_options)
