"""Commands that need only the store, while the config cannot be read."""


def test_tokens_can_be_managed_unless_the_config_names_another_store(home):
    home.config.parent.mkdir(parents=True, exist_ok=True)
    home.config.write_text('{"mcpServers": {"storybook": {"command": "x"}, "store": {"command": ')
    home.run("token", "list")
    for text in ('{"store": "postgresql://db" "mode"', '{"Store": "${DATABASE}"}', "{store: 'postgresql://db'}"):
        home.config.write_text(text)
        assert "which store to use" in home.run("token", "list", code=1).stderr
