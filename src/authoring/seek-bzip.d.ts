declare module 'seek-bzip' {
  const bunzip: { decode(input: Buffer, output: undefined, isMultistream: boolean): Buffer };
  export default bunzip;
}
