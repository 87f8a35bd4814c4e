// What another page may build on.

export { arrange, button, clipped, counted, dateAndTime, el, fill, number, paged, unfolded, withAttributes };
export { isObject, jsonText, own, parseExactly };
export { UNKNOWN, currentStateView, listOfNodes, revealed, valueView };
export { MESSAGES_AT_ONCE, currentTranscript, messageView };
export { inspector, onInspectorKey, showAddress, showReading };
