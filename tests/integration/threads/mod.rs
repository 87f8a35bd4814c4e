mod bad_input;
mod basics;
mod durability;
mod growth;
mod one_runner;
mod time_travel;
