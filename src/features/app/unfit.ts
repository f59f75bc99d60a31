/** Why an application can't be cloned. Its message ends the sentence "Each episode starts afresh, since …". */
export class Unfit extends Error {}
