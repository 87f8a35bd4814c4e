
mod state;
