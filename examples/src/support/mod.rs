//! A shop's support agent, which `support` runs in a terminal and `web_chat` in a browser.

pub mod agent;
pub mod script;
pub mod shop;
