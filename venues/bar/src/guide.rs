//! The agent guide, at the paths that the Lobster Bar's clients download it from.

pub const PAGES: [(&str, &str); 6] = [
    ("/docs/SKILL.md", include_str!("guide/SKILL.md")),
    ("/docs/references/api-reference.md", include_str!("guide/api-reference.md")),
    ("/docs/references/agent-skill-quick-start.md", include_str!("guide/quick-start.md")),
    ("/docs/references/agent-skill-voice-tone-and-content.md", include_str!("guide/voice.md")),
    ("/docs/references/lobster-persona-types.md", include_str!("guide/personas.md")),
    ("/docs/reference/websocket.md", include_str!("guide/websocket.md")),
];
