//! `tidewire completions`.

use tokio::process::Command;

use crate::{
    commands::process::Process,
    support::{fixtures::assert_mentions, tidewire},
};

fn script(shell: &str) -> Process {
    Process::start(tidewire().args(["completions", shell]))
}

#[tokio::test]
async fn bash_completes_a_flag_of_a_command() {
    let typing = "COMP_WORDS=(tidewire serve --tls-c) COMP_CWORD=2
                  _tidewire tidewire --tls-c serve; echo \"${COMPREPLY[@]}\"";
    let mut bash = Process::start(Command::new("bash").kill_on_drop(true));
    bash.feed(script("Bash").output().await + typing).await;
    assert_eq!(bash.output().await.trim(), "--tls-cert");
}

#[tokio::test]
async fn other_shells_get_a_script_and_an_unknown_one_is_told_the_choices() {
    for shell in ["zsh", "fish"] {
        let script = script(shell).output().await;
        assert_mentions(&script, "log-format");
        assert!(!script.contains("\\u00"), "a control character was escaped for {shell}");
    }
    assert_mentions(&script("csh").end().await.stderr, "zsh");
}
