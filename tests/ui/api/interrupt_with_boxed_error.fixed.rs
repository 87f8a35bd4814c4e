use stategraph::prelude::*;

fn confirm(ctx: &Ctx) -> Result<bool, Box<dyn std::error::Error + Send + Sync>> {
    let is_confirmed = ctx.interrupt(AskYesNo::new("Send it?")).map_err(stategraph::Error::from)?;
    Ok(is_confirmed)
}

fn main() {}
