//! From the model to code.

mod bounds;
mod codec;
mod fields;
mod names;
mod reducer;
mod setters;
mod state_impl;
mod update;
mod upgrade;

use proc_macro2::TokenStream;
use quote::quote;

use self::names::Names;
use super::model::State;

pub fn state(state: &State) -> TokenStream {
    let names = Names::new(state);
    let definition = update::definition(state, &names);
    let items = [
        update::std_impls(state, &names),
        update::runtime_impls(state, &names),
        setters::constructors(state, &names),
        setters::setters(state, &names),
        codec::definitions(state, &names),
        state_impl::graph_state(state, &names),
        state_impl::has_messages(state, &names),
        fields::impls(state, &names),
    ];
    // Much of this carries the user's spans, so lints would take it for the user's code.
    let lints = quote! {
        #[allow(dead_code, deprecated, non_camel_case_types, non_snake_case,
            clippy::all, clippy::pedantic, clippy::nursery)]
    };
    quote! {
        #lints
        #definition
        #lints
        const _: () = { #(#items)* };
    }
}
