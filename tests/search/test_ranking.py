"""What comes first and what is flagged, through `ToolIndex`."""

from support.helpers import tool

from toolsift import ToolIndex

MEMORY = [
    tool("add_observations", "Add new observations to existing entities in the knowledge graph"),
    tool("delete_observations", "Delete specific observations from entities in the knowledge graph"),
    tool("delete_relations", "Delete multiple relations from the knowledge graph"),
    tool("open_nodes", "Open specific nodes in the knowledge graph by their names"),
]
CHAT = [
    tool("post_message", "Send a message to a Slack channel."),
    tool("list_channels", "List the Slack channels."),
    tool("add_reaction", "Add an emoji reaction to a message."),
]
SHOP = [
    tool("refund_order", "Refund an order to the customer's card."),
    tool("get_stock", "Get the number of units of a product that are in stock."),
]


def index_of(servers, **options):
    index = ToolIndex(**options)
    for name, tools in servers.items():
        index.add(name, tools)
    return index


def scores(index, query):
    return {f"{hit.server}.{hit.name}": hit.score for hit in index.search(query, len(index))}


def test_a_popular_server_is_recognised_by_its_tools_whatever_its_name(real_catalogs):
    def gains_words(name, tools, word):
        plain, taught = (index_of({name: tools}, semantic=False, examples=on) for on in (False, True))
        return len(taught.search(word, 99)) > len(plain.search(word, 99))

    jira, clock = real_catalogs["atlassian"]["tools"], real_catalogs["time"]["tools"]
    assert gains_words("work", jira, "mkowalski")
    assert gains_words("few", jira[:4], "mkowalski")
    assert gains_words("later", [*jira, *(tool(f"new_{n}") for n in range(200))], "mkowalski")
    assert gains_words("clock", clock, "Berlin")
    assert not gains_words("atlassian", [jira[0], *CHAT], "mkowalski")
    assert not gains_words("time", [tool(known["name"], "Bake bread.") for known in clock], "Berlin")


def test_examples_reorder_their_tools_and_leave_the_others_alone(real_catalogs, model_cache):
    servers = {"clock": real_catalogs["time"]["tools"], "chat": CHAT}
    plain, taught = (index_of(servers, examples=on) for on in (False, True))
    before, after = (scores(index, "schedule a message for 9 in the morning") for index in (plain, taught))
    ours = ("clock.convert_time", "clock.get_current_time")
    assert all(after[name] == before[name] for name in before if name not in ours)
    assert after != before and max(map(after.get, ours)) <= max(map(before.get, ours)) + 1e-6


def test_a_destructive_tool_is_first_only_if_asked_for():
    erase = tool("forget", "Permanently erases a graph.", annotations={"destructiveHint": True})
    click = tool("click", "Click a graph.", annotations={"destructiveHint": True})
    index = index_of({"m": [*MEMORY, erase, click]}, semantic=False)

    def first(query, limit=5):
        hits = index.search(query, limit)
        assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
        return [hit.name for hit in hits[:2]]

    assert first("specific observations") == ["add_observations", "delete_observations"]
    assert first("specific observations", limit=1) == ["add_observations"]
    assert first("graph permanently")[1] == "forget" and first("click graph")[0] == "click"
    for asking in ("remove", "get rid of", "delte", "we no longer need"):
        assert first(f"{asking} specific observations")[0] == "delete_observations"
    assert first("delete_relations")[0] == first("*relations")[0] == first("multiple")[0] == "delete_relations"


def test_a_word_that_asks_to_destroy_is_not_taken_for_a_slip():
    tools = [tool("delete_draft", "Delete a saved draft."), tool("open_editor", "Start a draft.")]
    index = index_of({"mail": tools, "discord": CHAT}, semantic=False)
    assert index.search("discard saved draft")[0].name == "delete_draft"


def test_a_tool_that_deletes_a_list_is_destructive():
    for name in ("delete_task_list", "remove_from_list", "drop_task_set"):
        tools = [tool(name, "A shopping task list, or set."), tool("rename", "Give a task another name.")]
        index = index_of({"t": tools}, semantic=False)
        assert [hit.name for hit in index.search("shopping task")] == ["rename", name]


def test_hits_are_weak_if_nothing_fits(model_cache):
    index = index_of({"m": MEMORY, "slack": CHAT})
    for query, weak in {
        "send a Slack message": False,
        "post_message": False,
        "Could you tell everyone in #launch on Slack that we ship on Friday, please?": False,
        "send a Telegram voice message": True,
        "bake sourdough": True,
    }.items():
        assert {hit.weak for limit in (1, 5) for hit in index.search(query, limit)} == {weak}, query


def test_a_hit_without_examples_need_not_have_the_words_of_the_query(real_catalogs, model_cache):
    """With no examples to supply other words, a right hit would look like a near miss."""
    index = index_of({"slack": real_catalogs["slack"]["tools"], "shop": SHOP})
    for query, name in {"reimburse an order": "refund_order", "check product inventory": "get_stock"}.items():
        best = index.search(query)[0]
        assert (best.name, best.weak) == (name, False)
    assert index.search("archive a Slack channel permanently")[0].weak


def test_synonyms_neither_add_up_nor_outscore_the_word_that_was_asked():
    common = [tool(f"create_{noun}", f"Create a {noun}.") for noun in ("issue", "tag", "team", "key", "hook", "fork")]
    others = [tool("generate_issue", "Generate an issue."), tool("add_new_issue", "Make, insert a bug ticket.")]
    index = index_of({"forge": common + others}, semantic=False)
    assert index.search("create an issue")[0].name == "create_issue"
    assert "create_tag" in {hit.name for hit in index.search("generate", 99)}
