//! The four kinds of memory that an agent has: its state, the checkpoints of a thread, the store
//! across threads, and summaries. Then a look inside a thread.
//!
//! It runs on a scripted model unless `MODEL` names a real one, such as `openai:gpt-6-sol`.

use serde_json::json;
use stategraph::{
    agent::{AgentBuilder, Turn, is_summary},
    async_trait,
    model::ModelReply,
    node,
    prelude::*,
};
use stategraph_examples::model::{Model, Scene, real_or_scripted};

type Done = Result<(), Box<dyn std::error::Error>>;

#[derive(GraphState, Clone, Debug, Default)]
pub struct Profile {
    #[reducer(add_messages)]
    messages: Vec<Message>,
    user_id: String,
    user_name: String,
    #[reducer(add)]
    request_count: u32,
}

/// Looks up who the current user is.
#[tool]
fn get_user_info(runtime: ToolRuntime<Profile>) -> &'static str {
    if runtime.state().user_id == "user_123" {
        "John Smith"
    } else {
        "an unknown user"
    }
}

/// Checks how a name is spelt.
#[tool]
fn spell_name(name: &str) -> serde_json::Value {
    // A plain value is only a result for the model, even if it looks like a field of the state.
    json!({ "user_name": name })
}

/// Sets the current user's name.
#[tool]
fn set_name(name: &str) -> ToolOutput<Profile> {
    // The state is read-only inside a tool. An update travels with the result.
    ToolOutput::text(format!("the name is now {name}"))
        .with_update(Profile::update().user_name(name))
}

struct CountRequests;

#[async_trait]
impl Middleware<Profile> for CountRequests {
    async fn before_model(&self, turn: &mut Turn<'_, Profile>) -> Result<(), NodeError> {
        turn.write(Profile::update().request_count(1));
        Ok(())
    }
}

fn assistant(model: &Model) -> AgentBuilder<Profile> {
    let tools = tools![get_user_info, spell_name, set_name];
    create_agent(model.clone())
        .state::<Profile>()
        .tools(tools)
        .middleware(CountRequests)
}

fn say(text: &str) -> ProfileUpdate {
    Profile::update().messages(Message::user(text))
}

/// With no checkpointer, a state lasts for one call.
async fn state(model: &Model) -> Done {
    let agent = assistant(model).build()?;
    let profile = agent.invoke(say("Look me up.").user_id("user_123")).await?;
    println!("state: {}", profile.last_text());
    for request in ["Spell Bob", "Call me Bob"] {
        let Profile {
            user_name,
            request_count,
            ..
        } = agent.invoke(say(request)).await?.into_owned();
        println!("state: {request:?} leaves the name {user_name:?} after {request_count} requests");
    }
    Ok(())
}

/// A checkpointer keeps each thread's state between calls. `Sqlite` in place of `Memory` keeps it
/// on disk.
async fn checkpoints(model: &Model) -> Done {
    let app = assistant(model).build()?.with_checkpointer(Memory::new());
    app.thread("thread-001")
        .invoke(say("My name is Bob.").user_id("user_123"))
        .await?
        .done()?;
    for id in ["thread-001", "thread-002"] {
        let profile = app
            .thread(id)
            .invoke(say("What is my name?"))
            .await?
            .done()?;
        println!("{id}: {}", profile.last_text());
    }
    Ok(())
}

/// What one call is about. It is never stored.
struct Session {
    user_id: String,
}

/// Saves the user's favourite drink.
#[tool]
async fn save_drink(drink: String, runtime: ToolRuntime<(), Session>) -> Result<String, NodeError> {
    runtime
        .store()?
        .put(["users", &runtime.context().user_id], "drink", &drink)
        .await?;
    runtime
        .emit(format!(
            "{} saved a drink on {}",
            runtime.tool_call_id(),
            runtime.thread_id().unwrap_or("?")
        ))
        .await;
    Ok("saved".into())
}

/// Looks up the user's favourite drink.
#[tool]
async fn get_drink(runtime: ToolRuntime<(), Session>) -> Result<String, NodeError> {
    let drink = runtime
        .store()?
        .get(["users", &runtime.context().user_id], "drink")
        .await?;
    Ok(drink.unwrap_or_else(|| "nothing".to_owned()))
}

/// The store belongs to no thread, so all the threads of a user can share a namespace in it.
async fn store(model: &Model) -> Done {
    let agent = create_agent(model.clone())
        .context::<Session>()
        .tools(tools![save_drink, get_drink])
        .build()?;
    let app = agent
        .with_checkpointer(Memory::new())
        .with_store(Memory::new());
    let run = |user: &str, thread: &str, text: &str| {
        let input = Message::user(text);
        app.thread(thread).invoke(input).context(Session {
            user_id: user.into(),
        })
    };
    let mut events = run("user_123", "thread-001", "I like tea").stream(StreamMode::CUSTOM);
    while let Some(event) = events.next().await {
        if let Event::Custom(event) = event? {
            println!("store: {}", event.to_json()?);
        }
    }
    for (user, thread) in [("user_123", "thread-002"), ("user_456", "thread-003")] {
        let chat = run(user, thread, "What do I drink?").await?.done()?;
        println!("store: {user} on {thread}: {}", chat.last_text());
    }
    Ok(())
}

/// Past 4,000 tokens, a summary takes the place of all but the last 20 messages.
async fn summaries(model: &Model) -> Done {
    let summarization =
        Summarization::new(model.clone(), Size::Tokens(4000)).keep(Size::Messages(20));
    let agent = assistant(model).middleware(summarization).build()?;
    let small_talk = (0..20).flat_map(|_| {
        [
            Message::user("Nice weather. ".repeat(60)),
            Message::assistant("It is."),
        ]
    });

    let profile = agent
        .invoke(
            say("My name is Bob.")
                .messages(small_talk)
                .messages(Message::user("What is my name?")),
        )
        .await?;
    let summaries = profile
        .messages
        .iter()
        .filter(|message| is_summary(message))
        .count();
    println!(
        "summaries: {summaries} among {} messages: {}",
        profile.messages.len(),
        profile.last_text()
    );
    Ok(())
}

#[node(Profile -> user_name)]
fn greet() -> &'static str {
    "Bob"
}

fn look_up(_: &Profile) -> Result<(), NodeError> {
    Err("the directory is down".into())
}

graph! {
    pub Onboarding<Profile> {
        nodes { greet, look_up }
        START -> [greet, look_up] -> END;
    }
}

async fn inspection(model: &Model) -> Done {
    let thread = assistant(model)
        .build()?
        .with_checkpointer(Memory::new())
        .thread("thread-001");
    thread
        .invoke(say("Hello").user_id("user_123"))
        .metadata("channel", "web")
        .await?
        .done()?;
    let now = thread.state().await?;
    let Profile {
        messages, user_id, ..
    } = now.values();
    println!(
        "now: {} messages of {user_id}, next {:?}, {}",
        messages.len(),
        now.next(),
        json!(now.metadata())
    );
    for past in thread.history().await? {
        println!(
            "step {}: {} messages, next {:?}",
            past.step(),
            past.values().messages.len(),
            past.next()
        );
    }

    // A step that fails halfway keeps the writes of its finished tasks.
    let thread = Onboarding::new()
        .with_checkpointer(Memory::new())
        .thread("thread-002");
    if thread.invoke(Profile::update()).await.is_err() {
        let halfway = thread.state().await?;
        for task in halfway.tasks() {
            println!(
                "task {}: {}",
                task.node(),
                task.error().unwrap_or("finished")
            );
        }
        for (node, update) in halfway.pending_writes() {
            println!("pending write of {node}: {}", json!(update));
        }
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Done {
    let model = real_or_scripted(script)?;
    state(&model).await?;
    checkpoints(&model).await?;
    store(&model).await?;
    summaries(&model).await?;
    inspection(&model).await
}

pub fn script(scene: &Scene<'_>) -> ModelReply {
    let name = scene.messages.iter().find_map(|message| {
        Some(
            message
                .text()
                .split_once("name is ")?
                .1
                .split('.')
                .next()?
                .to_owned(),
        )
    });
    let word = scene.last.rsplit(' ').next().unwrap_or_default();
    match (scene.last, name) {
        (_, name) if scene.wants_summary() => {
            format!("The user's name is {}.", name.unwrap_or_default()).into()
        }
        (result, _) if scene.result_of().is_some() => format!("I found {result}.").into(),
        ("Look me up.", _) => scene.call("get_user_info", json!({})),
        ("What do I drink?", _) => scene.call("get_drink", json!({})),
        ("What is my name?", Some(name)) => format!("You are {name}.").into(),
        ("What is my name?", None) => "You have not told me.".into(),
        (text, _) if text.starts_with("Spell") => scene.call("spell_name", json!({ "name": word })),
        (text, _) if text.starts_with("Call me") => scene.call("set_name", json!({ "name": word })),
        (text, _) if text.starts_with("I like") => {
            scene.call("save_drink", json!({ "drink": word }))
        }
        _ => "Hello.".into(),
    }
}
