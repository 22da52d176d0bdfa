from support.plans import applied, effective, only_message

IN_CI = 'rules:\n  - when: {env: {CI: "*"}}\n    presets: [deterministic]\n'


def test_a_rule_chooses_a_preset_with_the_presets_own_conditions(env):
    assert applied(env, IN_CI, jaxlib="0.5.3") == {}
    assert "expander=false" in applied(env, jaxlib="0.5.3", CI="true")["XLA_FLAGS"]
    assert applied(env, jaxlib="0.9.2", CI="true") == {
        "XLA_FLAGS": "--xla_gpu_deterministic_ops=true"
    }


def test_the_preset_wins_over_the_files_keys_and_loses_to_the_rules_own(env):
    name = "xla_gpu_enable_command_buffer"
    policy = f"xla_flags: {{{name}: FUSION}}\nrules:\n  - presets: dali\n"
    assert applied(env, policy) == {"XLA_FLAGS": f"--{name}="}
    own = f"    xla_flags: {{{name}: CUDNN}}\n"
    assert applied(env, policy + own) == {"XLA_FLAGS": f"--{name}=CUDNN"}


def test_a_cached_activation_follows_the_condition(env):
    env.write(IN_CI)
    assert ["XLA_FLAGS" in env.activate(**ci)[0] for ci in ({}, {"CI": "1"}, {})] == [
        False,
        True,
        False,
    ]


def test_a_setting_of_the_preset_can_be_enforced_where_the_rule_does_not_hold(env):
    assert applied(env, IN_CI + "enforce: [xla_gpu_deterministic_ops]") == {}


def test_a_misspelt_preset_is_an_error_on_every_host(env):
    message = only_message(effective(env, IN_CI.replace("deterministic", "determinstic")))
    assert "policy.yaml:3:15: no preset is named 'determinstic'; did you mean" in message


def test_show_names_the_preset_and_remove_points_at_the_rule(env):
    env.write(IN_CI)
    (setting,) = env.json("show", env={"CI": "1"})["settings"]
    assert (setting["preset"], setting["line"]) == ("deterministic", 3)
    (found,) = env.json("preset", "remove", "deterministic")["findings"]
    assert (found["code"], found["origin"]) == ("still-set", f"{env.policy}:3:15")
